#include "core/formats/onnx/read/attribute_reader.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/base/text.h"
#include "core/formats/onnx/read/type_reader.h"

namespace loadstone::onnx {
namespace {

using graph::Attribute;
using graph::Constant;
using graph::GraphId;

// Collects the occurrences of one field of an attribute.
class ValueReader {
 public:
  ValueReader(WireReader& wire, TensorReader& tensors, Extent message,
              int number, absl::FunctionRef<GraphId(Extent)> add_graph)
      : wire_(wire),
        tensors_(tensors),
        message_(message),
        number_(number),
        add_graph_(add_graph) {}

  // Nothing if a tensor, graph or type is missing or is there twice.
  std::optional<Attribute::Data> Read() {
    switch (number_) {
      case AttributeField::kFloat:
        return Last(Floats());
      case AttributeField::kFloats:
        return Floats();
      case AttributeField::kInt:
        return Last(Ints());
      case AttributeField::kInts:
        return Ints();
      case AttributeField::kString:
        return Last(Strings());
      case AttributeField::kStrings:
        return Strings();
      case AttributeField::kTensor:
      case AttributeField::kSparseTensor:
        return Only(Tensors());
      case AttributeField::kTensors:
      case AttributeField::kSparseTensors:
        return Tensors();
      case AttributeField::kGraph:
        return Only(Graphs());
      case AttributeField::kGraphs:
        return Graphs();
      case AttributeField::kTypeProto:
        return Only(Types());
      case AttributeField::kTypeProtos:
        return Types();
      default:
        return std::nullopt;
    }
  }

 private:
  // Writers may leave out a zero or an empty string.
  template <typename T>
  static Attribute::Data Last(std::vector<T> items) {
    return items.empty() ? T() : std::move(items.back());
  }

  template <typename T>
  static std::optional<Attribute::Data> Only(std::vector<T> items) {
    if (items.size() != 1) return std::nullopt;
    return std::move(items[0]);
  }

  bool Next(Field& field) {
    while (wire_.Next(message_, field)) {
      if (field.number == number_) return true;
    }
    return false;
  }

  std::vector<float> Floats() {
    std::vector<float> items;
    for (Field field; Next(field);) {
      wire_.Elements(field, WireType::kFixed32, [&](uint64_t bits) {
        items.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
      });
    }
    return items;
  }

  std::vector<int64_t> Ints() {
    std::vector<int64_t> items;
    for (Field field; Next(field);) {
      wire_.Elements(field, WireType::kVarint, [&](uint64_t item) {
        items.push_back(static_cast<int64_t>(item));
      });
    }
    return items;
  }

  std::vector<std::string> Strings() {
    std::vector<std::string> items;
    for (Field field; Next(field);) {
      wire_.Charge(sizeof(std::string) / 4);
      items.push_back(wire_.String(field));
    }
    return items;
  }

  std::vector<Constant> Tensors() {
    const bool sparse = number_ == AttributeField::kSparseTensor ||
                        number_ == AttributeField::kSparseTensors;
    std::vector<Constant> items;
    for (Field field; Next(field);) {
      std::optional<StoredTensor> tensor =
          sparse ? tensors_.ReadSparse(field) : tensors_.ReadDense(field);
      if (tensor) items.push_back(std::move(tensor->constant));
    }
    return items;
  }

  std::vector<GraphId> Graphs() {
    std::vector<GraphId> items;
    for (Field field; Next(field);) {
      items.push_back(add_graph_(wire_.Message(field)));
    }
    return items;
  }

  std::vector<graph::Type> Types() {
    std::vector<graph::Type> items;
    for (Field field; Next(field);) items.push_back(ReadType(wire_, field));
    return items;
  }

  WireReader& wire_;
  TensorReader& tensors_;
  Extent message_;
  const int number_;
  const absl::FunctionRef<GraphId(Extent)> add_graph_;
};

}  // namespace

Attribute ReadAttribute(WireReader& wire, TensorReader& tensors,
                        const Field& field,
                        absl::FunctionRef<GraphId(Extent)> add_graph) {
  wire.Charge(sizeof(Attribute) / 4);
  Attribute attribute;
  std::string reference;
  int64_t type = 0;
  // The first IR version has no `type`: the field that is set decides.
  int value_field = 0;
  Extent message = wire.Message(field);
  for (Field part; wire.Next(message, part);) {
    if (part.number == AttributeField::kName) {
      attribute.name = wire.Name(part);
    } else if (part.number == AttributeField::kType) {
      type = wire.Int(part);
    } else if (part.number == AttributeField::kReference) {
      reference = wire.Name(part);
    } else if (std::count(kFieldOfAttributeType.begin(),
                          kFieldOfAttributeType.end(), part.number) != 0) {
      value_field = part.number;
    }
  }
  if (!reference.empty()) {
    attribute.data =
        Attribute::Reference{std::move(reference), static_cast<int>(type)};
    return attribute;
  }
  if (type > 0 && type < std::ssize(kFieldOfAttributeType)) {
    if (value_field != 0 && value_field != kFieldOfAttributeType[type]) {
      wire.Malformed("attribute ", Quote(attribute.name),
                     " holds a value that is not of its declared type");
    }
    value_field = kFieldOfAttributeType[type];
  }
  std::optional<Attribute::Data> data =
      ValueReader(wire, tensors, field.extent, value_field, add_graph).Read();
  if (data) {
    attribute.data = *std::move(data);
  } else {
    wire.Malformed("attribute ", Quote(attribute.name),
                   " does not hold exactly one value");
  }
  return attribute;
}

}  // namespace loadstone::onnx
