#include "core/formats/onnx/write/graph_writer.h"

#include <initializer_list>
#include <limits>
#include <utility>
#include <variant>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/formats/onnx/write/checker_quirks.h"
#include "core/formats/onnx/write/export_opsets.h"
#include "core/graph/ir/schema.h"
#include "core/graph/ir/walk.h"
#include "core/graph/ir/weights.h"

namespace loadstone::onnx {
namespace {

using graph::Attribute;
using graph::Dim;
using graph::Graph;
using graph::GraphId;
using graph::kAbsent;
using graph::Node;
using graph::ValueId;

// The field for each alternative of Attribute::Data but the last.
constexpr int kAttributeFields[] = {
    AttributeField::kInt,     AttributeField::kFloat,
    AttributeField::kString,  AttributeField::kTensor,
    AttributeField::kGraph,   AttributeField::kTypeProto,
    AttributeField::kInts,    AttributeField::kFloats,
    AttributeField::kStrings, AttributeField::kTensors,
    AttributeField::kGraphs,  AttributeField::kTypeProtos,
};

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

Message PlainNode(absl::string_view op_type,
                  std::initializer_list<absl::string_view> inputs,
                  absl::string_view output, absl::string_view name = "") {
  Message message;
  for (const absl::string_view input : inputs) {
    message.AddString(NodeField::kInput, input);
  }
  message.AddString(NodeField::kOutput, output);
  if (!name.empty()) message.AddString(NodeField::kName, name);
  message.AddString(NodeField::kOpType, op_type);
  return message;
}

absl::flat_hash_set<ValueId> Results(const Graph& graph) {
  absl::flat_hash_set<ValueId> results;
  for (const Node& node : graph.nodes) {
    results.insert(node.outputs.begin(), node.outputs.end());
  }
  return results;
}

// The checker insists on one.
std::string GraphName(const Graph& graph) {
  return graph.name.empty() ? "graph" : graph.name;
}

}  // namespace

void AddOpsets(int number, const std::map<std::string, int>& opsets,
               Message& message) {
  for (const auto& [domain, version] : opsets) {
    message.AddMessage(number, Message()
                                   .AddString(OpsetField::kDomain, domain)
                                   .AddInt(OpsetField::kVersion, version));
  }
}

GraphWriter::GraphWriter(const graph::Model& model, int opset,
                         TensorWriter& tensors)
    : model_(model),
      opset_(opset),
      tensors_(tensors),
      uses_(graph::CountUses(model)),
      names_(model.values.size()) {
  for (const ValueId id : model.main().inputs) {
    names_[id] = taken_.Claim(model.values[id].original_name);
  }
  for (size_t i = 0; i < model.output_names.size(); ++i) {
    taken_.Claim(model.output_names[i]);
    const ValueId id = model.main().outputs[i];
    // The rank that an output must declare would reach the value's other
    // readers. If it is only a claim, an Identity keeps it from clashing with
    // what was inferred of them.
    if (model.has_inferred_types && uses_[id] > 1 && !model.TypeOf(id).dims &&
        OutputType(i).dims) {
      continue;
    }
    if (names_[id].empty()) names_[id] = model.output_names[i];
  }
}

Message GraphWriter::WriteMainGraph() {
  const Graph& graph = model_.main();
  PlaceConstants(GraphId::kMain);
  Message message;
  AddNodes(graph, GraphField::kNode, message);
  absl::flat_hash_set<absl::string_view> aliased;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const std::string& name = model_.output_names[i];
    const std::string& value = NameOf(graph.outputs[i]);
    if (value != name && aliased.insert(name).second) {
      message.AddMessage(GraphField::kNode,
                         PlainNode("Identity", {value}, name));
    }
  }
  message.AddString(GraphField::kName, GraphName(graph));
  AddInitializers(GraphId::kMain, message);
  for (const ValueId id : graph.inputs) {
    message.AddMessage(GraphField::kInput,
                       WriteValueInfo(NameOf(id), model_.TypeOf(id)));
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    message.AddMessage(GraphField::kOutput,
                       WriteValueInfo(model_.output_names[i], OutputType(i)));
  }
  AddValueInfos(graph, message);
  return message;
}

// The checker demands a rank, so a claimed one must do if none is proven.
// Runtimes share buffers between values whose symbols match, so claimed symbols
// go only on a value that no node reads. Claimed numbers are never written.
graph::Type GraphWriter::OutputType(size_t index) const {
  const ValueId id = model_.main().outputs[index];
  const graph::Type& shown = model_.values[id].shown_type();
  graph::Type type = model_.TypeOf(id);
  if (!type.is_tensor()) return type;
  const int rank = shown.dims ? shown.rank() : model_.output_ranks[index];
  if (!type.dims && rank >= 0) type.dims.emplace(rank);
  if (!shown.dims || uses_[id] > 1) return type;
  for (int axis = 0; axis < rank; ++axis) {
    Dim& dim = (*type.dims)[axis];
    const Dim& claim = (*shown.dims)[axis];
    if (dim.is_unknown() && claim.is_symbol()) dim = claim;
  }
  return type;
}

Message GraphWriter::WriteSubgraph(GraphId id) {
  const Graph& graph = model_.graph(id);
  Message message;
  AddNodes(graph, GraphField::kNode, message);
  // Runtimes want each output of a body to be a result of its own.
  absl::flat_hash_set<ValueId> unclaimed = Results(graph);
  Message outputs;
  for (const ValueId output : graph.outputs) {
    std::string name = NameOf(output);
    if (unclaimed.erase(output) == 0) {
      name = taken_.Claim(name);
      message.AddMessage(GraphField::kNode,
                         PlainNode("Identity", {NameOf(output)}, name));
    }
    outputs.AddMessage(GraphField::kOutput,
                       WriteValueInfo(name, model_.TypeOf(output)));
  }
  message.AddString(GraphField::kName, GraphName(graph));
  AddInitializers(id, message);
  for (const ValueId input : graph.inputs) {
    message.AddMessage(GraphField::kInput,
                       WriteValueInfo(NameOf(input), model_.TypeOf(input)));
  }
  message.Append(outputs);
  AddValueInfos(graph, message);
  return message;
}

Message GraphWriter::WriteFunction(const graph::Function& function) {
  const Graph& body = model_.graph(function.body);
  Message message;
  message.AddString(FunctionField::kName, function.name);
  for (const ValueId id : body.inputs) {
    message.AddString(FunctionField::kInput, NameOf(id));
  }
  for (const ValueId id : body.outputs) {
    message.AddString(FunctionField::kOutput, NameOf(id));
  }
  for (const std::string& name : function.attribute_names) {
    message.AddString(FunctionField::kAttribute, name);
  }
  PlaceConstants(function.body);
  const Node defaults{.attributes = function.attribute_defaults};
  for (const GraphId id : defaults.Subgraphs()) PlaceConstants(id);
  // A function has no initializers.
  for (const ValueId id : std::exchange(constants_[function.body], {})) {
    message.AddMessage(
        FunctionField::kNode,
        WriteNode({.op_type = "Constant",
                   .outputs = {id},
                   .attributes = {{"value", *model_.FindConstant(id)}}}));
  }
  AddNodes(body, FunctionField::kNode, message);
  AddOpsets(FunctionField::kOpsetImport, function.opsets, message);
  message.AddString(FunctionField::kDomain, function.domain);
  for (const Attribute& attribute : function.attribute_defaults) {
    message.AddMessage(FunctionField::kAttributeDefault,
                       WriteAttribute(attribute));
  }
  if (!function.overload.empty()) {
    message.AddString(FunctionField::kOverload, function.overload);
  }
  return message;
}

const std::string& GraphWriter::NameOf(ValueId id) {
  if (names_[id].empty()) {
    const graph::Value& value = model_.values[id];
    names_[id] =
        taken_.Claim(value.name.empty() ? value.original_name : value.name);
  }
  return names_[id];
}

// Each goes to the innermost graph that holds all its readers, since some
// operators' bodies cannot see outer values.
void GraphWriter::PlaceConstants(GraphId root) {
  // Graphs go by their place in this list, where a parent precedes its bodies.
  const std::vector<GraphId> graphs = graph::GraphsWithin(model_, root);
  std::vector<size_t> parents = {0};
  absl::flat_hash_map<ValueId, size_t> homes;
  const auto read = [&](absl::Span<const ValueId> ids, size_t place) {
    for (const ValueId id : ids) {
      if (model_.FindConstant(id) == nullptr) continue;
      size_t& home = homes.try_emplace(id, place).first->second;
      for (size_t reader = place; reader != home;) {
        size_t& later = reader > home ? reader : home;
        later = parents[later];
      }
    }
  };
  for (size_t place = 0; place < graphs.size(); ++place) {
    const Graph& graph = model_.graph(graphs[place]);
    for (const Node& node : graph.nodes) {
      read(node.inputs, place);
      parents.insert(parents.end(), node.Subgraphs().size(), place);
    }
    read(graph.outputs, place);
  }
  for (const ValueId id : graph::UsedConstants(model_, root)) {
    constants_[graphs[homes[id]]].push_back(id);
  }
}

void GraphWriter::AddInitializers(GraphId id, Message& message) {
  for (const ValueId constant : constants_[id]) {
    message.AddMessage(
        GraphField::kInitializer,
        tensors_.Write(NameOf(constant), *model_.FindConstant(constant)));
  }
}

void GraphWriter::AddNodes(const Graph& graph, int number, Message& message) {
  for (const Node& node : graph.nodes) {
    if (node.op() == "Linear") {
      AddLinear(node, number, message);
    } else if (CheckerOvercounts(model_, node, opset_)) {
      AddTrimmedPool(node, number, message);
    } else if (const auto padded = WithExplicitPads(node)) {
      message.AddMessage(number, WriteNode(*padded));
    } else {
      message.AddMessage(number, WriteNode(node));
    }
  }
}

void GraphWriter::AddLinear(const Node& node, int number, Message& message) {
  const std::string& input = NameOf(node.inputs[0]);
  const std::string& weight = NameOf(node.inputs[1]);
  const std::string& output = NameOf(node.outputs[0]);
  const std::string name = node_names_.Claim(node.name);
  if (node.input(2) == kAbsent) {
    message.AddMessage(number,
                       PlainNode("MatMul", {input, weight}, output, name));
    return;
  }
  const std::string& bias = NameOf(node.inputs[2]);
  if (model_.TypeOf(node.inputs[0]).rank() == 2) {
    message.AddMessage(number,
                       PlainNode("Gemm", {input, weight, bias}, output, name));
    return;
  }
  const std::string product = taken_.Claim(name + "_product");
  message.AddMessage(number,
                     PlainNode("MatMul", {input, weight}, product, name));
  message.AddMessage(number, PlainNode("Add", {product, bias}, output,
                                       node_names_.Claim(name + "_add")));
  message.AddMessage(GraphField::kValueInfo,
                     WriteValueInfo(product, model_.TypeOf(node.outputs[0])));
}

// The Slice changes nothing at run time, but corrects the checker's shape.
void GraphWriter::AddTrimmedPool(const Node& node, int number,
                                 Message& message) {
  std::vector<int64_t> ends;
  for (const Dim& dim : *model_.TypeOf(node.outputs[0]).dims) {
    ends.push_back(dim.is_number() ? dim.number()
                                   : std::numeric_limits<int64_t>::max());
  }
  const auto add_list = [&](absl::string_view role,
                            absl::Span<const int64_t> values) {
    std::string name = taken_.Claim(absl::StrCat(node.name, "_", role));
    message.AddMessage(GraphField::kInitializer,
                       tensors_.Write(name, graph::Constant::Ints(values)));
    return name;
  };
  const std::string from =
      add_list("starts", std::vector<int64_t>(ends.size()));
  const std::string to = add_list("ends", ends);
  Message slices;
  std::vector<std::pair<ValueId, std::string>> trimmed;
  for (const ValueId id : node.outputs) {
    if (id == kAbsent) continue;
    const std::string name = NameOf(id);
    names_[id] = taken_.Claim(name + "_untrimmed");
    slices.AddMessage(number, PlainNode("Slice", {names_[id], from, to}, name));
    trimmed.emplace_back(id, name);
  }
  message.AddMessage(number, WriteNode(node));
  message.Append(slices);
  for (auto& [id, name] : trimmed) names_[id] = std::move(name);
}

void GraphWriter::AddValueInfos(const Graph& graph, Message& message) {
  const absl::flat_hash_set<ValueId> outputs(graph.outputs.begin(),
                                             graph.outputs.end());
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      const graph::Type& type = model_.TypeOf(id);
      if (!IsWritable(type) || outputs.contains(id)) continue;
      message.AddMessage(GraphField::kValueInfo,
                         WriteValueInfo(NameOf(id), type));
    }
  }
}

Message GraphWriter::WriteNode(const Node& node) {
  const graph::Schema* schema =
      node.op().empty() ? node.schema
                        : graph::FindSchema("", node.op_type, opset_);
  size_t inputs = node.inputs.size();
  while (schema != nullptr && inputs > schema->inputs.max_count()) --inputs;

  Message message;
  const auto add = [&](int number, ValueId id) {
    message.AddString(number, id == kAbsent ? "" : NameOf(id));
  };
  for (size_t i = 0; i < inputs; ++i) add(NodeField::kInput, node.inputs[i]);
  for (const ValueId id : node.outputs) add(NodeField::kOutput, id);
  if (!node.name.empty()) {
    message.AddString(NodeField::kName, node_names_.Claim(node.name));
  }
  message.AddString(NodeField::kOpType, node.op_type);
  for (const Attribute& attribute : node.attributes) {
    if (node.current && IsLeftOut(node, attribute, *schema)) continue;
    message.AddMessage(NodeField::kAttribute, WriteAttribute(attribute));
  }
  if (!node.domain.empty()) message.AddString(NodeField::kDomain, node.domain);
  if (!node.overload.empty()) {
    message.AddString(NodeField::kOverload, node.overload);
  }
  return message;
}

Message GraphWriter::WriteAttribute(const Attribute& attribute) {
  Message message;
  message.AddString(AttributeField::kName, attribute.name);
  if (const auto* from = std::get_if<Attribute::Reference>(&attribute.data)) {
    message.AddInt(AttributeField::kType, from->onnx_type)
        .AddString(AttributeField::kReference, from->name);
    return message;
  }
  const int number = kAttributeFields[attribute.data.index()];
  const Overloaded add{
      [&](int64_t value) { message.AddInt(number, value); },
      [&](float value) { message.AddFloat(number, value); },
      [&](const std::string& value) { message.AddString(number, value); },
      [&](const graph::Constant& value) {
        message.AddMessage(number, tensors_.Write(attribute.name, value));
      },
      [&](GraphId value) { message.AddMessage(number, WriteSubgraph(value)); },
      [&](const graph::Type& value) {
        message.AddMessage(number, WriteType(value));
      },
      [](const Attribute::Reference&) {},
  };
  std::visit(Overloaded{add,
                        [&]<typename T>(const std::vector<T>& values) {
                          for (const T& value : values) add(value);
                        }},
             attribute.data);
  message.AddInt(AttributeField::kType,
                 absl::c_find(kFieldOfAttributeType, number) -
                     kFieldOfAttributeType.begin());
  return message;
}

}  // namespace loadstone::onnx
