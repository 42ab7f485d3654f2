#include "core/graph/messages/item_protos.h"

#include <string>

#include "absl/algorithm/container.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/ir/names.h"
#include "core/tensor/fill.h"

namespace loadstone::graph {
namespace {

constexpr int64_t kMaxElementsShown = 16;

void TensorToProto(const Type& type, v1::ValueType::Tensor& proto) {
  proto.set_dtype(type.dtype);
  if (!type.dims) return;
  v1::ValueType::Shape& shape = *proto.mutable_shape();
  for (const Dim& dim : *type.dims) {
    v1::ValueType::Dimension& dimension = *shape.add_dimensions();
    if (dim.is_number()) dimension.set_size(dim.number());
    if (dim.is_symbol()) dimension.set_symbol(AsUtf8(dim.symbol()));
  }
}

template <typename T>
absl::Status ReadElements(const LazyTensor& tensor, DataType dtype,
                          const Context& context,
                          google::protobuf::RepeatedField<T>& elements) {
  ASSIGN_OR_RETURN(const LazyTensor cast, tensor.Cast(dtype));
  elements.Resize(static_cast<int>(cast.element_count()), 0);
  return Fill(cast, 0,
              absl::MakeSpan(reinterpret_cast<char*>(elements.mutable_data()),
                             cast.size_bytes()),
              context);
}

struct AttributeWriter {
  void operator()(int64_t value) { proto.set_int_value(value); }
  void operator()(float value) { proto.set_float_value(value); }
  void operator()(const std::string& value) {
    IsValidUtf8(value) ? proto.set_string_value(value)
                       : proto.set_bytes_value(value);
  }
  void operator()(const Constant& value) { proto.set_tensor(NameOf(value)); }
  void operator()(GraphId value) {
    proto.set_subgraph(references.subgraph_ids.at(value));
  }
  void operator()(const Type& value) {
    TypeToProto(value, *proto.mutable_type());
  }
  void operator()(const std::vector<int64_t>& values) {
    proto.mutable_ints()->mutable_values()->Add(values.begin(), values.end());
  }
  void operator()(const std::vector<float>& values) {
    proto.mutable_floats()->mutable_values()->Add(values.begin(), values.end());
  }
  void operator()(const std::vector<std::string>& values) {
    auto* list = absl::c_all_of(values, IsValidUtf8)
                     ? proto.mutable_strings()->mutable_values()
                     : proto.mutable_byte_strings()->mutable_values();
    list->Add(values.begin(), values.end());
  }
  void operator()(const std::vector<Constant>& values) {
    auto* list = proto.mutable_tensors();
    for (const Constant& value : values) list->add_values(NameOf(value));
  }
  void operator()(const std::vector<GraphId>& values) {
    auto* list = proto.mutable_subgraphs();
    for (const GraphId value : values) {
      list->add_values(references.subgraph_ids.at(value));
    }
  }
  void operator()(const std::vector<Type>& values) {
    auto* list = proto.mutable_types();
    for (const Type& value : values) TypeToProto(value, *list->add_values());
  }
  // These exist only in the bodies of functions.
  void operator()(const Attribute::Reference&) {}

  std::string NameOf(const Constant& constant) const {
    return std::string(references.constant_names.at(&constant));
  }

  const References& references;
  v1::GraphAttribute& proto;
};

}  // namespace

void TypeToProto(const Type& type, v1::ValueType& proto) {
  switch (type.kind) {
    case Type::Kind::kTensor:
      return TensorToProto(type, *proto.mutable_tensor());
    case Type::Kind::kSparse:
      return TensorToProto(type, *proto.mutable_sparse_tensor());
    case Type::Kind::kSequence:
      return TypeToProto(*type.element, *proto.mutable_sequence());
    case Type::Kind::kOptional:
      return TypeToProto(*type.element, *proto.mutable_optional());
    case Type::Kind::kMap:
      proto.mutable_map()->set_key(type.dtype);
      return TypeToProto(*type.element, *proto.mutable_map()->mutable_value());
    case Type::Kind::kUnknown:
      return;
  }
}

void ValueToProto(const Value& value, v1::GraphValue& proto) {
  proto.set_name(value.name);
  proto.set_original_name(AsUtf8(value.original_name));
  TypeToProto(value.shown_type(), *proto.mutable_type());
}

absl::Status ConstantToProto(const NamedConstant& named, const Context& context,
                             v1::GraphConstant& proto) {
  const Constant& constant = *named.constant;
  const DataType dtype = constant.dtype();
  proto.set_name(named.name);
  proto.set_original_name(AsUtf8(named.original_name));
  proto.set_dtype(dtype);
  proto.mutable_shape()->Add(constant.shape().begin(), constant.shape().end());
  proto.set_scalar(constant.shape().empty());
  if (constant.is_strings()) {
    proto.mutable_strings()->Add(constant.strings().begin(),
                                 constant.strings().end());
    return absl::OkStatus();
  }
  const LazyTensor& tensor = constant.tensor();
  proto.set_size_bytes(tensor.size_bytes());
  if (tensor.element_count() == 0 ||
      tensor.element_count() > kMaxElementsShown || BitWidth(dtype) < 8 ||
      dtype == DATA_TYPE_U64 || KindOf(dtype) == TypeKind::kComplex) {
    return absl::OkStatus();
  }
  return IsFloat(dtype) ? ReadElements(tensor, DATA_TYPE_F64, context,
                                       *proto.mutable_floats())
                        : ReadElements(tensor, DATA_TYPE_I64, context,
                                       *proto.mutable_ints());
}

void NodeToProto(const Model& model, const Node& node,
                 const References& references, v1::GraphNode& proto) {
  proto.set_name(node.name);
  proto.set_original_name(AsUtf8(node.original_name));
  proto.set_kind(AsUtf8(Kind(node)));
  proto.set_op_type(AsUtf8(node.op_type));
  proto.set_domain(AsUtf8(node.domain));
  proto.set_opset(node.effective_opset());
  proto.set_unknown(!node.current && node.schema == nullptr);
  for (const ValueId id : node.inputs) {
    v1::GraphNode::Input& input = *proto.add_inputs();
    if (id == kAbsent) continue;
    const Value& value = model.values[id];
    input.set_value(value.name);
    input.set_constant(value.constant.has_value());
    input.set_scalar(value.constant && value.constant->shape().empty());
  }
  for (const ValueId id : node.outputs) {
    v1::GraphValue& output = *proto.add_outputs();
    if (id != kAbsent) ValueToProto(model.values[id], output);
  }
  for (const Attribute& attribute : node.attributes) {
    v1::GraphAttribute& added = *proto.add_attributes();
    added.set_name(AsUtf8(attribute.name));
    std::visit(AttributeWriter{references, added}, attribute.data);
  }
}

}  // namespace loadstone::graph
