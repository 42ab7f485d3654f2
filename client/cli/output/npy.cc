#include "client/cli/output/npy.h"

#include <string>

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/data_type.h"

namespace loadstone::cli {
namespace {

constexpr char kMagicAndVersion[] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0};
constexpr size_t kPreambleBytes = sizeof kMagicAndVersion + 2;
constexpr size_t kAlignment = 64;
constexpr int kMaxRank = 64;

// NumPy's letter for the type's kind, or empty.
absl::string_view KindLetter(DataType type) {
  const int bits = BitWidth(type);
  switch (KindOf(type)) {
    case TypeKind::kBool:
      return "b";
    case TypeKind::kUnsigned:
      return bits >= 8 ? "u" : "";
    case TypeKind::kSigned:
      return bits >= 8 ? "i" : "";
    case TypeKind::kFloat:
      return bits >= 16 && type != DATA_TYPE_BF16 ? "f" : "";
    case TypeKind::kComplex:
      return "c";
    default:
      return "";
  }
}

}  // namespace

absl::StatusOr<std::string> NpyHeader(const v1::TensorInfo& info) {
  const absl::string_view kind = KindLetter(info.dtype());
  if (kind.empty()) {
    return Error(reason::kExportUnsupported, "tensor ", Quote(info.name()),
                 " is ", DataTypeName(info.dtype()),
                 ", which .npy cannot hold; add --cast .=",
                 IsFloat(info.dtype()) ? "f32" : "i8",
                 ", or write raw bytes to a file with another extension");
  }
  if (info.shape_size() > kMaxRank) {
    return Error(reason::kExportUnsupported, "tensor ", Quote(info.name()),
                 " has more axes than NumPy allows; write its raw bytes");
  }
  std::string header =
      absl::StrCat("{'descr': '<", kind, BitWidth(info.dtype()) / 8,
                   "', 'fortran_order': False, 'shape': (",
                   absl::StrJoin(info.shape(), ", "),
                   info.shape_size() == 1 ? "," : "", ")}");
  header.append(kAlignment - 1 - (kPreambleBytes + header.size()) % kAlignment,
                ' ');
  header += '\n';
  return std::string(kMagicAndVersion, sizeof kMagicAndVersion) +
         static_cast<char>(header.size() & 0xFF) +
         static_cast<char>(header.size() >> 8) + header;
}

}  // namespace loadstone::cli
