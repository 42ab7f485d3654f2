#include "core/tensor/data_type.h"

#include <iterator>
#include <optional>

namespace loadstone {
namespace {

struct TypeTraits {
  absl::string_view name;
  TypeKind kind;
  int bits;
};

// Indexed by DataType.
constexpr TypeTraits kTypes[] = {
    {"UNSPECIFIED", TypeKind::kNone, 0},  {"BOOL", TypeKind::kBool, 8},
    {"U8", TypeKind::kUnsigned, 8},       {"I8", TypeKind::kSigned, 8},
    {"U16", TypeKind::kUnsigned, 16},     {"I16", TypeKind::kSigned, 16},
    {"U32", TypeKind::kUnsigned, 32},     {"I32", TypeKind::kSigned, 32},
    {"U64", TypeKind::kUnsigned, 64},     {"I64", TypeKind::kSigned, 64},
    {"F16", TypeKind::kFloat, 16},        {"BF16", TypeKind::kFloat, 16},
    {"F32", TypeKind::kFloat, 32},        {"F64", TypeKind::kFloat, 64},
    {"C64", TypeKind::kComplex, 64},      {"C128", TypeKind::kComplex, 128},
    {"F8_E4M3", TypeKind::kFloat, 8},     {"F8_E5M2", TypeKind::kFloat, 8},
    {"F8_E4M3FNUZ", TypeKind::kFloat, 8}, {"F8_E5M2FNUZ", TypeKind::kFloat, 8},
    {"F8_E8M0", TypeKind::kFloat, 8},     {"F4", TypeKind::kFloat, 4},
    {"F6_E2M3", TypeKind::kFloat, 6},     {"F6_E3M2", TypeKind::kFloat, 6},
    {"U4", TypeKind::kUnsigned, 4},       {"I4", TypeKind::kSigned, 4},
    {"U2", TypeKind::kUnsigned, 2},       {"I2", TypeKind::kSigned, 2},
    {"STRING", TypeKind::kNone, 0},
};
static_assert(std::size(kTypes) == v1::DataType_ARRAYSIZE);

const TypeTraits& TraitsOf(DataType type) {
  return kTypes[type >= 0 && type < v1::DataType_ARRAYSIZE ? type : 0];
}

}  // namespace

TypeKind KindOf(DataType type) { return TraitsOf(type).kind; }

int BitWidth(DataType type) { return TraitsOf(type).bits; }

absl::string_view DataTypeName(DataType type) { return TraitsOf(type).name; }

std::optional<DataType> ParseDataType(absl::string_view name) {
  for (int type = 1; type < v1::DataType_ARRAYSIZE; ++type) {
    if (kTypes[type].name == name) return static_cast<DataType>(type);
  }
  return std::nullopt;
}

}  // namespace loadstone
