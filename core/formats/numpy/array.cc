#include "core/formats/numpy/array.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/status.h"

namespace loadstone::numpy {
namespace {

constexpr std::pair<absl::string_view, DataType> kTypeCodes[] = {
    {"b1", DATA_TYPE_BOOL},
    {"u1", DATA_TYPE_U8},
    {"u2", DATA_TYPE_U16},
    {"u4", DATA_TYPE_U32},
    {"u8", DATA_TYPE_U64},
    {"i1", DATA_TYPE_I8},
    {"i2", DATA_TYPE_I16},
    {"i4", DATA_TYPE_I32},
    {"i8", DATA_TYPE_I64},
    {"f2", DATA_TYPE_F16},
    {"f4", DATA_TYPE_F32},
    {"f8", DATA_TYPE_F64},
    {"c8", DATA_TYPE_C64},
    {"c16", DATA_TYPE_C128},
    {"ml_dtypes.bfloat16", DATA_TYPE_BF16},
    {"ml_dtypes.float8_e4m3fn", DATA_TYPE_F8_E4M3},
    {"ml_dtypes.float8_e5m2", DATA_TYPE_F8_E5M2},
};

}  // namespace

std::optional<DataType> FindType(absl::string_view code) {
  for (const auto& [known, type] : kTypeCodes) {
    if (code == known) return type;
  }
  return std::nullopt;
}

bool IsTextOrTime(absl::string_view code) {
  return absl::StartsWith(code, "U") || absl::StartsWith(code, "S") ||
         absl::StartsWith(code, "M8") || absl::StartsWith(code, "m8");
}

absl::StatusOr<LazyTensor> MakeArray(FilePtr file, uint64_t offset,
                                     Layout layout) {
  std::vector<int> reversed_axes(layout.shape.size());
  std::iota(reversed_axes.rbegin(), reversed_axes.rend(), 0);
  if (layout.column_major) {
    std::reverse(layout.shape.begin(), layout.shape.end());
  }
  ASSIGN_OR_RETURN(LazyTensor tensor,
                   LazyTensor::Stored(std::move(file), offset, layout.dtype,
                                      std::move(layout.shape)));
  if (layout.big_endian && BitWidth(layout.dtype) > 8) {
    ASSIGN_OR_RETURN(tensor, tensor.ByteSwapped());
  }
  if (layout.column_major) return tensor.Permute(reversed_axes);
  return tensor;
}

}  // namespace loadstone::numpy
