#include "core/formats/onnx/read/type_reader.h"

#include <utility>

namespace loadstone::onnx {
namespace {

using graph::Dim;
using graph::Type;

// Deeper types would pass the nesting that protobuf parsers accept.
constexpr int kMaxTypeDepth = 16;

Dim ReadDim(WireReader& wire, Extent message) {
  Dim dim;
  for (Field field; wire.Next(message, field);) {
    if (field.number == DimField::kNumber) dim = Dim(wire.Int(field));
    if (field.number == DimField::kSymbol) {
      const std::string symbol = wire.Name(field);
      // Converters write these for extents that have nothing in common.
      const bool anonymous =
          symbol == "?" || symbol == "None" || symbol == "-1";
      dim = anonymous ? Dim() : Dim::Symbol(symbol);
    }
  }
  return dim;
}

Type ReadTensorType(WireReader& wire, Extent message) {
  Type type = Type::Tensor(DATA_TYPE_UNSPECIFIED);
  for (Field field; wire.Next(message, field);) {
    if (field.number == TensorTypeField::kElementType) {
      type.dtype = graph::FromOnnxType(wire.Int(field));
    } else if (field.number == TensorTypeField::kShape) {
      if (!type.dims) type.dims.emplace();
      Extent shape = wire.Message(field);
      for (Field dim; wire.Next(shape, dim);) {
        if (dim.number != ShapeField::kDim) continue;
        wire.Charge(sizeof(Dim) / 4);
        type.dims->push_back(ReadDim(wire, wire.Message(dim)));
        wire.Require(
            wire.limits().rank.Check(type.dims->size(), "a value's rank"));
      }
    }
  }
  return type;
}

Type ReadNestedType(WireReader& wire, Extent message, int depth);

Type ReadContainer(WireReader& wire, const Field& container, int depth) {
  const bool is_map = container.number == TypeField::kMap;
  const int element_field =
      is_map ? int{MapField::kValueType} : int{ContainerField::kElement};
  wire.Charge(sizeof(Type) / 4);
  DataType key = DATA_TYPE_UNSPECIFIED;
  Type element;
  Extent message = wire.Message(container);
  for (Field field; wire.Next(message, field);) {
    if (field.number == element_field) {
      element = ReadNestedType(wire, wire.Message(field), depth + 1);
    } else if (is_map && field.number == MapField::kKeyType) {
      key = graph::FromOnnxType(wire.Int(field));
    }
  }
  if (is_map) return Type::Map(key, std::move(element));
  return container.number == TypeField::kSequence
             ? Type::Sequence(std::move(element))
             : Type::Optional(std::move(element));
}

Type ReadNestedType(WireReader& wire, Extent message, int depth) {
  if (depth > kMaxTypeDepth) {
    wire.Require(Error(reason::kLimitExceeded, "a type is nested more than ",
                       kMaxTypeDepth, " deep; flatten it"));
  }
  Type type;
  for (Field field; wire.Next(message, field);) {
    switch (field.number) {
      case TypeField::kTensor:
        type = ReadTensorType(wire, wire.Message(field));
        break;
      case TypeField::kSparseTensor:
        type = ReadTensorType(wire, wire.Message(field));
        type.kind = Type::Kind::kSparse;
        break;
      case TypeField::kSequence:
      case TypeField::kOptional:
      case TypeField::kMap:
        type = ReadContainer(wire, field, depth);
        break;
      default:
        break;
    }
  }
  return type;
}

}  // namespace

Type ReadType(WireReader& wire, const Field& field) {
  wire.Charge(sizeof(Type) / 4);
  return ReadNestedType(wire, wire.Message(field), 0);
}

ValueInfo ReadValueInfo(WireReader& wire, const Field& field) {
  ValueInfo info;
  wire.Charge(sizeof(ValueInfo) / 4);
  Extent message = wire.Message(field);
  for (Field part; wire.Next(message, part);) {
    if (part.number == ValueInfoField::kName) info.name = wire.Name(part);
    if (part.number == ValueInfoField::kType) info.type = ReadType(wire, part);
  }
  return info;
}

}  // namespace loadstone::onnx
