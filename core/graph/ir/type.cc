#include "core/graph/ir/type.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/text.h"

namespace loadstone::graph {
namespace {

// Indexed by ONNX's number.
constexpr std::array kOnnxTypes = {
    DATA_TYPE_UNSPECIFIED, DATA_TYPE_F32,     DATA_TYPE_U8,
    DATA_TYPE_I8,          DATA_TYPE_U16,     DATA_TYPE_I16,
    DATA_TYPE_I32,         DATA_TYPE_I64,     DATA_TYPE_STRING,
    DATA_TYPE_BOOL,        DATA_TYPE_F16,     DATA_TYPE_F64,
    DATA_TYPE_U32,         DATA_TYPE_U64,     DATA_TYPE_C64,
    DATA_TYPE_C128,        DATA_TYPE_BF16,    DATA_TYPE_F8_E4M3,
    DATA_TYPE_F8_E4M3FNUZ, DATA_TYPE_F8_E5M2, DATA_TYPE_F8_E5M2FNUZ,
    DATA_TYPE_U4,          DATA_TYPE_I4,      DATA_TYPE_F4,
    DATA_TYPE_F8_E8M0,     DATA_TYPE_U2,      DATA_TYPE_I2,
    DATA_TYPE_F6_E2M3,     DATA_TYPE_F6_E3M2,
};

Type Container(Type::Kind kind, DataType key, Type element) {
  return {.kind = kind,
          .dtype = key,
          .element = std::make_shared<const Type>(std::move(element))};
}

void AppendDim(std::string* text, const Dim& dim) {
  if (dim.is_number()) {
    absl::StrAppend(text, dim.number());
  } else {
    absl::StrAppend(text, dim.is_symbol() ? Printable(dim.symbol()) : "?");
  }
}

std::string TensorText(const Type& type) {
  return absl::StrCat(
      type.dtype == DATA_TYPE_UNSPECIFIED ? "?" : DataTypeName(type.dtype), "[",
      type.dims ? absl::StrJoin(*type.dims, ", ", AppendDim) : "...", "]");
}

}  // namespace

Dim Dim::Symbol(absl::string_view name) {
  Dim dim;
  if (!name.empty()) dim.symbol_ = std::make_shared<const std::string>(name);
  return dim;
}

Dims ToDims(absl::Span<const int64_t> shape) {
  return Dims(shape.begin(), shape.end());
}

Type Type::Tensor(DataType dtype, std::optional<Dims> dims) {
  return {.kind = Kind::kTensor, .dtype = dtype, .dims = std::move(dims)};
}

Type Type::Sequence(Type element) {
  return Container(Kind::kSequence, DATA_TYPE_UNSPECIFIED, std::move(element));
}

Type Type::Optional(Type element) {
  return Container(Kind::kOptional, DATA_TYPE_UNSPECIFIED, std::move(element));
}

Type Type::Map(DataType key, Type element) {
  return Container(Kind::kMap, key, std::move(element));
}

std::optional<Shape> Type::StaticShape() const {
  if (!dims) return std::nullopt;
  Shape shape;
  shape.reserve(dims->size());
  for (const Dim& dim : *dims) {
    if (!dim.is_number()) return std::nullopt;
    shape.push_back(dim.number());
  }
  return shape;
}

bool Type::operator==(const Type& other) const {
  return kind == other.kind && dtype == other.dtype && dims == other.dims &&
         (element == other.element ||
          (element && other.element && *element == *other.element));
}

std::string TypeText(const Type& type) {
  switch (type.kind) {
    case Type::Kind::kTensor:
      return TensorText(type);
    case Type::Kind::kSparse:
      return absl::StrCat("sparse<", TensorText(type), ">");
    case Type::Kind::kSequence:
      return absl::StrCat("sequence<", TypeText(*type.element), ">");
    case Type::Kind::kOptional:
      return absl::StrCat("optional<", TypeText(*type.element), ">");
    case Type::Kind::kMap:
      return absl::StrCat("map<", DataTypeName(type.dtype), ", ",
                          TypeText(*type.element), ">");
    case Type::Kind::kUnknown:
      break;
  }
  return "?";
}

DataType FromOnnxType(int64_t number) {
  return number >= 0 && number < std::ssize(kOnnxTypes) ? kOnnxTypes[number]
                                                        : DATA_TYPE_UNSPECIFIED;
}

int ToOnnxType(DataType dtype) {
  const auto* found = std::find(kOnnxTypes.begin(), kOnnxTypes.end(), dtype);
  return found == kOnnxTypes.end()
             ? 0
             : static_cast<int>(found - kOnnxTypes.begin());
}

}  // namespace loadstone::graph
