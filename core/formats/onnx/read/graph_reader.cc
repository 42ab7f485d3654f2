#include "core/formats/onnx/read/graph_reader.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/text.h"
#include "core/formats/onnx/read/attribute_reader.h"
#include "core/formats/onnx/read/type_reader.h"
#include "core/graph/ir/schema.h"

namespace loadstone::onnx {
namespace {

using graph::GraphId;
using graph::kAbsent;
using graph::Node;
using graph::ValueId;

// What defines a value, where it is not the node of that index.
constexpr int64_t kByInput = -1;
constexpr int64_t kByInitializer = -2;

// Before this IR version every initializer had to be listed as an input.
constexpr int64_t kFirstIrWithDefaults = 4;

std::string ReadDomain(WireReader& wire, const Field& field) {
  std::string domain = wire.Name(field);
  return domain == "ai.onnx" ? "" : domain;
}

// If `entry` of a node's metadata is torch's list of scopes, the innermost
// module: "a.b" of "['', 'a', 'a.b', 'add_3']". Other entries, such as stack
// traces, are long and are not read. No tensor depends on an entry, so one that
// is malformed is passed over too.
std::optional<std::string> ReadTorchModule(WireReader& wire,
                                           const Field& entry) {
  // The key with its tag and length, and the tag of the value.
  constexpr absl::string_view kStart = "\x0a\x1apkg.torch.onnx.name_scopes\x12";
  constexpr uint64_t kMaxEntryBytes = 4096;
  if (entry.type != WireType::kBytes || entry.extent.size() < kStart.size() ||
      entry.extent.size() > kMaxEntryBytes) {
    return std::nullopt;
  }
  Field start = entry;
  Field rest = entry;
  start.extent.end = rest.extent.begin = entry.extent.begin + kStart.size();
  if (wire.String(start) != kStart) return std::nullopt;
  const std::string bytes = wire.String(rest);
  absl::string_view list = bytes;
  uint64_t length = 0;
  if (!TakeVarint(list, length) || length != list.size()) return std::nullopt;
  const std::vector<std::string> scopes = absl::StrSplit(list, "', '");
  return scopes.size() > 2 ? scopes[scopes.size() - 2] : "";
}

}  // namespace

// One graph or function body while it is read. Names are resolved only once
// all of it is known, since the file may define them in any order.
struct GraphReader::Scope {
  struct Definition {
    ValueId id;
    int64_t definer;
  };
  struct Body {
    GraphId id;
    Extent message;
    int64_t owner;
    // A function's default for an attribute sees none of its values.
    bool isolated = false;
  };

  ValueId FindOwn(absl::string_view name) const {
    const auto found = names.find(name);
    return found == names.end() ? kAbsent : found->second.id;
  }

  ValueId Find(absl::string_view name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const ValueId id = scope->FindOwn(name); id != kAbsent) return id;
    }
    return kAbsent;
  }

  // Whether an outer graph defines `name` before the node that leads here.
  bool Shadows(absl::string_view name) const {
    for (const Scope* inner = this; inner->outer; inner = inner->outer) {
      const auto found = inner->outer->names.find(name);
      if (found != inner->outer->names.end() &&
          found->second.definer < inner->owner) {
        return true;
      }
    }
    return false;
  }

  GraphId id;
  const std::map<std::string, int>* opsets;
  const Scope* outer = nullptr;
  // The index in `outer` of the node that holds this graph.
  int64_t owner = 0;
  uint64_t depth = 0;

  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> annotations;
  std::vector<StoredTensor> initializers;
  // Those of all nodes, one after another.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::vector<Body> bodies;
  // The keys point into the model's values.
  absl::flat_hash_map<absl::string_view, Definition> names;
};

void ReadOpset(WireReader& wire, const Field& field,
               std::map<std::string, int>& opsets) {
  std::string domain;
  int64_t version = 0;
  wire.Charge(sizeof(std::string));
  Extent message = wire.Message(field);
  for (Field part; wire.Next(message, part);) {
    if (part.number == OpsetField::kDomain) domain = ReadDomain(wire, part);
    if (part.number == OpsetField::kVersion) version = wire.Int(part);
  }
  // Of several imports of one domain the last counts, as in ONNX's checker.
  opsets[domain] = static_cast<int>(
      std::clamp<int64_t>(version, 0, std::numeric_limits<int>::max()));
}

void GraphReader::ReadMainGraph(absl::Span<const Extent> parts) {
  Scope scope{.id = GraphId::kMain, .opsets = &model_.opsets};
  for (const Extent part : parts) ReadGraphFields(part, scope);
  for (const ValueInfo& output : scope.outputs) {
    model_.output_names.push_back(output.name);
    model_.output_ranks.push_back(output.type.rank());
  }
  Finish(scope);
}

void GraphReader::ReadFunction(Extent message) {
  wire_.Charge((sizeof(graph::Function) + sizeof(graph::Graph)) / 4);
  graph::Function function{.body = model_.AddGraph()};
  Scope scope{.id = function.body, .opsets = &function.opsets};
  for (Field field; wire_.Next(message, field);) {
    switch (field.number) {
      case FunctionField::kName:
        function.name = wire_.Name(field);
        break;
      case FunctionField::kDomain:
        function.domain = ReadDomain(wire_, field);
        break;
      case FunctionField::kOverload:
        function.overload = wire_.Name(field);
        break;
      case FunctionField::kInput:
      case FunctionField::kOutput:
        wire_.Charge(sizeof(ValueInfo) / 4);
        (field.number == FunctionField::kInput ? scope.inputs : scope.outputs)
            .push_back({wire_.Name(field)});
        break;
      case FunctionField::kAttribute:
        wire_.Charge(sizeof(std::string) / 4);
        function.attribute_names.push_back(wire_.Name(field));
        break;
      case FunctionField::kAttributeDefault: {
        size_t body = scope.bodies.size();
        function.attribute_defaults.push_back(ReadAttributeIn(field, scope));
        while (body < scope.bodies.size()) scope.bodies[body++].isolated = true;
        break;
      }
      case FunctionField::kNode:
        ReadNode(wire_.Message(field), scope);
        break;
      case FunctionField::kOpsetImport:
        ReadOpset(wire_, field, function.opsets);
        break;
      default:
        break;
    }
  }
  Finish(scope);
  model_.functions.push_back(std::move(function));
}

void GraphReader::ReadGraphFields(Extent message, Scope& scope) {
  for (Field field; wire_.Next(message, field);) {
    switch (field.number) {
      case GraphField::kNode:
        ReadNode(wire_.Message(field), scope);
        break;
      case GraphField::kName:
        model_.graph(scope.id).name = wire_.Name(field);
        break;
      case GraphField::kInitializer:
      case GraphField::kSparseInitializer: {
        std::optional<StoredTensor> tensor =
            field.number == GraphField::kInitializer
                ? tensors_.ReadDense(field)
                : tensors_.ReadSparse(field);
        if (tensor) scope.initializers.push_back(*std::move(tensor));
        break;
      }
      case GraphField::kInput:
        scope.inputs.push_back(ReadValueInfo(wire_, field));
        break;
      case GraphField::kOutput:
        scope.outputs.push_back(ReadValueInfo(wire_, field));
        break;
      case GraphField::kValueInfo:
        scope.annotations.push_back(ReadValueInfo(wire_, field));
        break;
      default:
        break;
    }
  }
}

void GraphReader::ReadNode(Extent message, Scope& scope) {
  wire_.Require(
      wire_.limits().graph_nodes.Check(++node_count_, "the count of nodes"));
  Node node;
  std::optional<std::string> module;
  for (Field field; wire_.Next(message, field);) {
    switch (field.number) {
      case NodeField::kInput:
        wire_.Charge(sizeof(std::string) / 4);
        scope.input_names.push_back(wire_.Name(field));
        node.inputs.push_back(kAbsent);
        break;
      case NodeField::kOutput:
        wire_.Charge(sizeof(graph::Value) / 4);
        scope.output_names.push_back(wire_.Name(field));
        node.outputs.push_back(kAbsent);
        break;
      case NodeField::kName:
        node.original_name = wire_.Name(field);
        break;
      case NodeField::kOpType:
        node.op_type = wire_.Name(field);
        break;
      case NodeField::kDomain:
        node.domain = ReadDomain(wire_, field);
        break;
      case NodeField::kOverload:
        node.overload = wire_.Name(field);
        break;
      case NodeField::kAttribute:
        node.attributes.push_back(ReadAttributeIn(field, scope));
        break;
      case NodeField::kMetadata:
        if (!module) module = ReadTorchModule(wire_, field);
        break;
      default:
        break;
    }
  }
  if (module && !node.original_name.empty()) {
    model_.node_scopes[node.original_name] = *std::move(module);
  }
  model_.graph(scope.id).nodes.push_back(std::move(node));
}

graph::Attribute GraphReader::ReadAttributeIn(const Field& field,
                                              Scope& scope) {
  return ReadAttribute(wire_, tensors_, field, [&](Extent message) {
    wire_.Charge(sizeof(graph::Graph) / 4);
    const GraphId id = model_.AddGraph();
    scope.bodies.push_back(
        {id, message, std::ssize(model_.graph(scope.id).nodes)});
    return id;
  });
}

ValueId GraphReader::Define(std::string name, int64_t definer, Scope& scope) {
  const ValueId id = model_.AddValue({.original_name = std::move(name)});
  const std::string& kept = model_.values[id].original_name;
  const auto [first, added] =
      scope.names.try_emplace(kept, Scope::Definition{id, definer});
  if (!added) {
    const std::string problem =
        absl::StrCat("duplicate value ", Quote(kept), " is defined by ",
                     DescribeDefiner(first->second.definer, scope),
                     " and again by ", DescribeDefiner(definer, scope));
    // Two weights of one name make even the list of tensors ambiguous.
    if (definer == kByInitializer) {
      wire_.Require(Error(reason::kGraphInvalid, problem, "; rename one"));
    }
    source_.findings.errors.Add(problem);
  } else if (definer >= 0 && scope.Shadows(kept)) {
    source_.findings.errors.Add(
        absl::StrCat("duplicate value ", Quote(kept),
                     " of an outer graph is defined again by ",
                     DescribeDefiner(definer, scope)));
  }
  return id;
}

std::string GraphReader::DescribeDefiner(int64_t definer,
                                         const Scope& scope) const {
  if (definer == kByInput) return "a graph input";
  if (definer == kByInitializer) return "an initializer";
  const Node& node = model_.graph(scope.id).nodes[definer];
  if (!node.original_name.empty()) return Describe(model_, node);
  return absl::StrCat("node ", definer, " (", Quote(node.op_type), ")");
}

void GraphReader::DefineSources(Scope& scope) {
  for (StoredTensor& tensor : scope.initializers) {
    const ValueId id = Define(std::move(tensor.name), kByInitializer, scope);
    model_.values[id].type = tensor.constant.type();
    model_.values[id].constant = std::move(tensor.constant);
  }
  std::vector<std::string> defaults;
  for (ValueInfo& input : scope.inputs) {
    if (model_.FindConstant(scope.FindOwn(input.name)) != nullptr) {
      defaults.push_back(std::move(input.name));
      continue;
    }
    if (input.name.empty()) {
      source_.findings.errors.Add("a graph input has no name");
    }
    wire_.Charge(sizeof(graph::Value) / 4);
    const ValueId id = Define(std::move(input.name), kByInput, scope);
    model_.values[id].declared_type = std::move(input.type);
    model_.graph(scope.id).inputs.push_back(id);
  }
  if (!defaults.empty() && model_.ir_version >= kFirstIrWithDefaults) {
    source_.findings.warnings.Add(absl::StrCat(
        "inputs that have an initializer are treated as constants: ",
        QuoteSome(defaults)));
  }
}

void GraphReader::ConnectNodes(Scope& scope) {
  std::vector<Node>& nodes = model_.graph(scope.id).nodes;
  auto output_name = scope.output_names.begin();
  for (int64_t i = 0; i < std::ssize(nodes) && wire_.Charge(1); ++i) {
    for (ValueId& output : nodes[i].outputs) {
      std::string& name = *output_name++;
      if (!name.empty()) output = Define(std::move(name), i, scope);
    }
  }
  auto input_name = scope.input_names.begin();
  for (Node& node : nodes) {
    if (!wire_.Charge(1)) return;
    node.opset = OpsetOf(node, scope);
    for (ValueId& input : node.inputs) {
      const std::string& name = *input_name++;
      if (name.empty()) continue;
      input = scope.Find(name);
      if (input != kAbsent) continue;
      source_.findings.errors.Add(absl::StrCat(
          Describe(model_, node), " reads undefined value ", Quote(name)));
      // Not absent, or the slot would be reported as missing too.
      wire_.Charge(sizeof(graph::Value) / 4);
      input = model_.AddValue();
    }
  }
}

void GraphReader::ConnectOutputs(Scope& scope) {
  const auto declare = [&](ValueInfo& info) {
    const auto found = scope.names.find(info.name);
    if (found == scope.names.end() || found->second.definer < 0) return;
    graph::Type& declared = model_.values[found->second.id].declared_type;
    if (info.type.dims || !declared.dims) declared = std::move(info.type);
  };
  for (ValueInfo& annotation : scope.annotations) declare(annotation);
  for (ValueInfo& output : scope.outputs) {
    ValueId id = output.name.empty() ? kAbsent : scope.Find(output.name);
    if (id == kAbsent) {
      source_.findings.errors.Add(
          absl::StrCat("graph output ", Quote(output.name),
                       " is undefined: no node writes it"));
      wire_.Charge(sizeof(graph::Value) / 4);
      id = model_.AddValue();
    }
    declare(output);
    model_.graph(scope.id).outputs.push_back(id);
  }
}

int GraphReader::OpsetOf(const Node& node, const Scope& scope) {
  for (const auto* opsets : {scope.opsets, &std::as_const(model_.opsets)}) {
    const auto found = opsets->find(node.domain);
    if (found != opsets->end()) return found->second;
  }
  // Runtimes supply the other domains, but the standard one changes too much.
  if (node.domain.empty()) {
    source_.findings.errors.Add(
        "the model imports no opset for the standard operators");
  }
  return model_.opsets[node.domain] =
             std::max(graph::NewestOpset(node.domain), 1);
}

void GraphReader::Finish(Scope& scope) {
  if (!wire_.ok()) return;
  DefineSources(scope);
  ConnectNodes(scope);
  ConnectOutputs(scope);
  for (const Scope::Body& body : scope.bodies) {
    Scope inner{.id = body.id,
                .opsets = scope.opsets,
                .outer = body.isolated ? nullptr : &scope,
                .owner = body.owner,
                .depth = scope.depth + 1};
    if (!wire_.Require(wire_.limits().nesting_depth.Check(
            inner.depth, "the nesting of subgraphs"))) {
      return;
    }
    ReadGraphFields(body.message, inner);
    Finish(inner);
  }
}

}  // namespace loadstone::onnx
