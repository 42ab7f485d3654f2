#include "core/formats/pytorch/numpy.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/formats/pytorch/storage.h"

namespace loadstone::pytorch {
namespace {

using pickle::Object;
using pickle::Value;

constexpr std::pair<absl::string_view, DataType> kTypeCodes[] = {
    {"b1", DATA_TYPE_BOOL}, {"u1", DATA_TYPE_U8},    {"u2", DATA_TYPE_U16},
    {"u4", DATA_TYPE_U32},  {"u8", DATA_TYPE_U64},   {"i1", DATA_TYPE_I8},
    {"i2", DATA_TYPE_I16},  {"i4", DATA_TYPE_I32},   {"i8", DATA_TYPE_I64},
    {"f2", DATA_TYPE_F16},  {"f4", DATA_TYPE_F32},   {"f8", DATA_TYPE_F64},
    {"c8", DATA_TYPE_C64},  {"c16", DATA_TYPE_C128},
};

struct Parts {
  Value bytes;
  Value dtype;
  // None for a scalar.
  Value shape;
  bool column_major = false;
};

// The functions are in numpy.core or, since NumPy 2, in numpy._core.
Parts TakeApart(const Object& object) {
  const absl::string_view name = object.class_name();
  const Value arguments = object.arguments;
  const Value state = object.state;
  if (!absl::StartsWith(name, "numpy.")) return {};
  if (absl::EndsWith(name, ".multiarray.scalar"))
    return {arguments[1], arguments[0]};
  if (absl::EndsWith(name, ".multiarray._reconstruct")) {
    return {state[4], state[2], state[1], state[3].is_true()};
  }
  const absl::string_view order = arguments[3].text();
  if (absl::EndsWith(name, ".numeric._frombuffer") &&
      (order == "C" || order == "F")) {
    return {arguments[0], arguments[1], arguments[2], order == "F"};
  }
  return {};
}

std::optional<DataType> TypeOf(const Object* dtype) {
  if (dtype == nullptr || dtype->class_name() != "numpy.dtype")
    return std::nullopt;
  for (const auto& [code, type] : kTypeCodes) {
    if (dtype->arguments[0].text() == code) return type;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<LazyTensor> NumpyTensor(Value value, pickle::Heap& heap) {
  const Parts parts = value.object() ? TakeApart(*value.object()) : Parts();
  const std::optional<DataType> type = TypeOf(parts.dtype.object());
  if (!type.has_value()) return Unservable("it is no NumPy array of numbers");
  Shape shape;
  if (parts.shape.kind() != Value::kNone) {
    ASSIGN_OR_RETURN(shape, ParseExtents(parts.shape, heap.context().limits()));
  }
  ASSIGN_OR_RETURN(const FileRange bytes, heap.RangeOf(parts.bytes));
  ASSIGN_OR_RETURN(const uint64_t size, ByteSize(*type, shape));
  if (size != bytes.size)
    return Unservable("its NumPy data has the wrong size");

  std::vector<int> axes(shape.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (parts.column_major) std::reverse(shape.begin(), shape.end());
  ASSIGN_OR_RETURN(
      LazyTensor tensor,
      LazyTensor::Stored(bytes.file, bytes.offset, *type, std::move(shape)));
  if (parts.dtype.object()->state[1].text() == ">") {
    ASSIGN_OR_RETURN(tensor, tensor.ByteSwapped());
  }
  if (parts.column_major) return tensor.Permute(axes);
  return tensor;
}

}  // namespace loadstone::pytorch
