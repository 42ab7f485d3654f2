#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/ir/schema.h"
#include "core/graph/ir/walk.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {
namespace {

// Copies may take this many times the limit on a header, which is about what
// a file's own nodes can take in memory.
constexpr uint64_t kMemoryPerHeaderByte = 4;

// The memory that a copy takes beyond its own size.
struct HeapBytes {
  uint64_t operator()(const std::string& text) const { return text.size(); }
  uint64_t operator()(const Type& type) const {
    return (type.rank() + 1) * sizeof(Dim);
  }
  template <typename T>
  uint64_t operator()(const std::vector<T>& items) const {
    uint64_t bytes = items.size() * sizeof(T);
    for (const T& item : items) bytes += (*this)(item);
    return bytes;
  }
  template <typename T>
  uint64_t operator()(const T&) const {
    return 0;
  }
};

class Inliner {
 public:
  Inliner(Job& job, Notes& changes)
      : model_(job.model),
        errors_(job.findings.errors),
        context_(job.context),
        changes_(changes) {}

  absl::Status Run() {
    for (const Function& function : model_.functions) {
      const auto [entry, added] = callees_.try_emplace(
          Key(function.domain, function.name, function.overload),
          Callee{&function});
      if (!added) {
        errors_.Add(absl::StrCat("function ", Quote(function.name),
                                 " is defined twice"));
      }
      for (const Attribute& attribute : function.attribute_defaults) {
        entry->second.defaults[attribute.name] = &attribute;
      }
    }
    // Counting first refuses most runaway expansions before any is made.
    ASSIGN_OR_RETURN(const uint64_t count, Count(GraphId::kMain, 0));
    RETURN_IF_ERROR(CheckCount(count));
    // The count includes the calls, which leave no node behind.
    RETURN_IF_ERROR(ExpectMemory(count * sizeof(Node) / 2, context_));
    if (!recursive_) RETURN_IF_ERROR(ExpandGraph(GraphId::kMain, 0));
    model_.functions.clear();
    return absl::OkStatus();
  }

 private:
  using Key =
      std::tuple<absl::string_view, absl::string_view, absl::string_view>;
  using Attributes = absl::flat_hash_map<absl::string_view, const Attribute*>;

  struct Callee {
    const Function* function;
    Attributes defaults;
    bool counting = false;
    // Of its nodes once expanded, calls included.
    std::optional<uint64_t> count;
  };
  // Maps the values of a function's body to those of one inlined copy. Ids that
  // it lacks stay as they are.
  struct Binding {
    absl::flat_hash_map<ValueId, ValueId> values;
    Attributes arguments;
    const Callee* callee = nullptr;
  };

  Callee* FindCallee(const Node& node) {
    const auto found =
        callees_.find(Key(node.domain, node.op_type, node.overload));
    return found == callees_.end() ||
                   FindSchema(node.domain, node.op_type, node.opset)
               ? nullptr
               : &found->second;
  }

  absl::Status CheckCount(uint64_t count) const {
    return context_.limits().graph_nodes.Check(
        count, "the count of nodes with functions inlined");
  }

  absl::Status CheckDepth(uint64_t depth) const {
    return context_.limits().nesting_depth.Check(
        depth, "the nesting of functions and subgraphs");
  }

  absl::Status Spend(uint64_t bytes) {
    copied_bytes_ += bytes;
    return context_.limits().header_bytes.Check(
        copied_bytes_ / kMemoryPerHeaderByte,
        "the size of the graph with functions inlined");
  }

  absl::StatusOr<uint64_t> Count(GraphId id, uint64_t depth) {
    RETURN_IF_ERROR(CheckDepth(depth));
    uint64_t total = 0;
    for (const GraphId graph : GraphsWithin(model_, id)) {
      for (const Node& node : model_.graph(graph).nodes) {
        Callee* callee = FindCallee(node);
        if (callee != nullptr && callee->counting) {
          recursive_ = true;
          errors_.Add(absl::StrCat("function ", Quote(node.op_type),
                                   " is recursive: it calls itself through ",
                                   Describe(model_, node)));
        } else if (callee != nullptr && !callee->count) {
          callee->counting = true;
          ASSIGN_OR_RETURN(callee->count,
                           Count(callee->function->body, depth + 1));
          callee->counting = false;
        }
        total += 1 + (callee ? callee->count.value_or(0) : 0);
        RETURN_IF_ERROR(CheckCount(total));
      }
    }
    return total;
  }

  absl::Status ExpandGraph(GraphId id, uint64_t depth) {
    std::vector<Node>& nodes = model_.graph(id).nodes;
    return Expand(std::exchange(nodes, {}), depth, nodes);
  }

  absl::Status Expand(std::vector<Node> nodes, uint64_t depth,
                      std::vector<Node>& expanded) {
    RETURN_IF_ERROR(CheckDepth(depth));
    RETURN_IF_ERROR(context_.Check());
    for (Node& node : nodes) {
      RETURN_IF_ERROR(CheckCount(++node_count_));
      if (const Callee* callee = FindCallee(node)) {
        ASSIGN_OR_RETURN(std::vector<Node> body,
                         Instantiate(*callee, node, depth + 1));
        RETURN_IF_ERROR(Expand(std::move(body), depth + 1, expanded));
        changes_.Add(absl::StrCat("inlined ", Describe(model_, node)));
        continue;
      }
      for (const GraphId body : node.Subgraphs()) {
        RETURN_IF_ERROR(ExpandGraph(body, depth + 1));
      }
      expanded.push_back(std::move(node));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Node>> Instantiate(const Callee& callee,
                                                const Node& call,
                                                uint64_t depth) {
    const Graph& body = model_.graph(callee.function->body);
    if (call.inputs.size() > body.inputs.size() ||
        call.outputs.size() > body.outputs.size()) {
      errors_.Add(
          absl::StrCat(Describe(model_, call),
                       " has more inputs or outputs than its function"));
      return std::vector<Node>();
    }
    RETURN_IF_ERROR(Spend(HeapBytes()(body.inputs)));
    Binding binding{.callee = &callee};
    for (const Attribute& attribute : call.attributes) {
      binding.arguments[attribute.name] = &attribute;
    }
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      binding.values[body.inputs[i]] = call.input(i);
    }
    // The body writes the call's outputs itself, unless it passes a value on.
    std::vector<Node> aliases;
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i] == kAbsent) continue;
      const auto [bound, added] =
          binding.values.try_emplace(body.outputs[i], call.outputs[i]);
      if (added) continue;
      aliases.push_back({.op_type = "Identity",
                         .opset = OpsetOfAliases(),
                         .inputs = {bound->second},
                         .outputs = {call.outputs[i]}});
    }
    ASSIGN_OR_RETURN(std::vector<Node> nodes,
                     CopyNodes(body.nodes, binding, depth));
    nodes.insert(nodes.end(), aliases.begin(), aliases.end());
    return nodes;
  }

  int OpsetOfAliases() const {
    const auto found = model_.opsets.find("");
    return found == model_.opsets.end() ? 1 : found->second;
  }

  absl::Status Define(std::vector<ValueId>& ids, Binding& binding) {
    for (ValueId& id : ids) {
      if (id == kAbsent) continue;
      const auto [bound, added] = binding.values.try_emplace(id);
      if (added) {
        const Value& value = model_.values[id];
        RETURN_IF_ERROR(Spend(sizeof(Value) + value.original_name.size() +
                              HeapBytes()(value.declared_type)));
        bound->second = model_.AddValue(value);
      }
      id = bound->second;
    }
    return absl::OkStatus();
  }

  static void Rebind(std::vector<ValueId>& ids, const Binding& binding) {
    for (ValueId& id : ids) {
      const auto bound = binding.values.find(id);
      if (bound != binding.values.end()) id = bound->second;
    }
  }

  absl::StatusOr<std::vector<Node>> CopyNodes(const std::vector<Node>& source,
                                              Binding& binding,
                                              uint64_t depth) {
    RETURN_IF_ERROR(CheckDepth(depth));
    std::vector<Node> nodes = source;
    for (Node& node : nodes) {
      RETURN_IF_ERROR(Spend(sizeof(Node) + node.original_name.size() +
                            node.op_type.size() + node.domain.size() +
                            node.overload.size() + HeapBytes()(node.inputs) +
                            HeapBytes()(node.outputs)));
      Rebind(node.inputs, binding);
      RETURN_IF_ERROR(Define(node.outputs, binding));
      for (Attribute& attribute : std::exchange(node.attributes, {})) {
        RETURN_IF_ERROR(
            AddAttribute(std::move(attribute), binding, depth, node));
      }
    }
    return nodes;
  }

  // A reference to an attribute that the caller left out adds nothing.
  absl::Status AddAttribute(Attribute attribute, Binding& binding,
                            uint64_t depth, Node& node) {
    RETURN_IF_ERROR(Spend(sizeof(Attribute) + attribute.name.size()));
    // A graph that the caller passed in reads the caller's values.
    Binding callers;
    const auto* reference = std::get_if<Attribute::Reference>(&attribute.data);
    const bool passed_in = reference != nullptr && binding.callee != nullptr;
    if (passed_in) {
      const Attribute* argument = FindArgument(reference->name, binding);
      if (argument == nullptr) return absl::OkStatus();
      attribute.data = argument->data;
    }
    RETURN_IF_ERROR(Spend(std::visit(HeapBytes(), attribute.data)));
    absl::Span<GraphId> bodies;
    if (auto* one = std::get_if<GraphId>(&attribute.data)) bodies = {one, 1};
    if (auto* many = std::get_if<std::vector<GraphId>>(&attribute.data)) {
      bodies = absl::MakeSpan(*many);
    }
    for (GraphId& body : bodies) {
      ASSIGN_OR_RETURN(
          body, CopyGraph(body, passed_in ? callers : binding, depth + 1));
    }
    node.attributes.push_back(std::move(attribute));
    return absl::OkStatus();
  }

  static const Attribute* FindArgument(absl::string_view name,
                                       const Binding& binding) {
    for (const auto* source : {&binding.arguments, &binding.callee->defaults}) {
      const auto found = source->find(name);
      if (found != source->end()) return found->second;
    }
    return nullptr;
  }

  absl::StatusOr<GraphId> CopyGraph(GraphId id, Binding& binding,
                                    uint64_t depth) {
    const Graph& source = model_.graph(id);
    RETURN_IF_ERROR(Spend(sizeof(Graph) + source.name.size() +
                          HeapBytes()(source.outputs)));
    const GraphId copy_id = model_.AddGraph();
    Graph& copy = model_.graph(copy_id);
    copy = {source.name, source.inputs, source.outputs};
    RETURN_IF_ERROR(Define(copy.inputs, binding));
    ASSIGN_OR_RETURN(copy.nodes, CopyNodes(source.nodes, binding, depth));
    Rebind(copy.outputs, binding);
    if (std::erase(copy.outputs, kAbsent) > 0) {
      errors_.Add(absl::StrCat("subgraph ", Quote(source.name),
                               " returns an input that a call leaves out"));
    }
    return copy_id;
  }

  Model& model_;
  Notes& errors_;
  const Context& context_;
  Notes& changes_;
  absl::flat_hash_map<Key, Callee> callees_;
  bool recursive_ = false;
  uint64_t node_count_ = 0;
  uint64_t copied_bytes_ = 0;
};

}  // namespace

absl::Status InlineFunctions(Job& job, Notes& changes) {
  if (job.model.functions.empty()) return absl::OkStatus();
  return Inliner(job, changes).Run();
}

}  // namespace loadstone::graph
