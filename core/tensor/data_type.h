#ifndef LOADSTONE_CORE_TENSOR_DATA_TYPE_H_
#define LOADSTONE_CORE_TENSOR_DATA_TYPE_H_

#include <optional>

#include "absl/strings/string_view.h"
#include "loadstone/v1/tensor.pb.h"

namespace loadstone {

using v1::DataType;
using enum v1::DataType;

enum class TypeKind { kNone, kBool, kUnsigned, kSigned, kFloat, kComplex };

// kNone, and a width of 0, for strings and for unspecified or unknown types.
TypeKind KindOf(DataType type);
int BitWidth(DataType type);

inline bool IsFloat(DataType type) { return KindOf(type) == TypeKind::kFloat; }
inline bool IsHalf(DataType type) {
  return type == DATA_TYPE_F16 || type == DATA_TYPE_BF16;
}
inline bool IsInteger(DataType type) {
  return KindOf(type) == TypeKind::kSigned ||
         KindOf(type) == TypeKind::kUnsigned;
}

// The spelling without its prefix, such as "BF16", and back.
absl::string_view DataTypeName(DataType type);
std::optional<DataType> ParseDataType(absl::string_view name);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_DATA_TYPE_H_
