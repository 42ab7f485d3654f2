#ifndef LOADSTONE_CORE_GRAPH_IR_IR_H_
#define LOADSTONE_CORE_GRAPH_IR_IR_H_

// The graph IR. Values and graphs live in tables of the Model and are referred
// to by index; names are only labels. normalize.h says what holds once the
// passes have run.

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/graph/ir/constant.h"
#include "core/graph/ir/type.h"

namespace loadstone::graph {

// Older nodes are upgraded to the meaning and spelling of this opset. Newer
// ones keep their own, up to the newest that is known.
inline constexpr int kTargetOpset = 27;
inline constexpr int kNewestOpset = 29;

// An index into Model::values, or kAbsent for an omitted optional slot.
using ValueId = int32_t;
inline constexpr ValueId kAbsent = -1;

// An index into Model::graphs.
enum class GraphId : int32_t { kMain = 0 };

struct Value {
  // The type to report to a reader. Nothing may be computed from it.
  const Type& shown_type() const {
    return annotated_type ? *annotated_type : type;
  }

  // Unique in the model once identifiers are assigned, such as "conv2d1_out1".
  // A constant's is the name of its weight.
  std::string name;
  // Empty for a value that a pass made.
  std::string original_name;
  // What the file claims, which may be stale.
  Type declared_type;
  // What holds in every run. Passes, the export and generated code rely on it.
  Type type;
  // `type` with the file's claims filled in, if they add anything.
  std::optional<Type> annotated_type;
  // A constant has no producer, and every graph of the model may read it.
  std::optional<Constant> constant;
  // Whether a constant comes from Constant nodes and integers alone, as a mask
  // or a table of angles does. Training must not change such a constant.
  bool is_literal = false;
};

struct Attribute {
  // Stands for an attribute of the caller, in the body of a function.
  struct Reference {
    std::string name;
    // ONNX's AttributeProto.AttributeType.
    int onnx_type = 0;
  };
  // Strings hold any bytes.
  using Data = std::variant<int64_t, float, std::string, Constant, GraphId,
                            Type, std::vector<int64_t>, std::vector<float>,
                            std::vector<std::string>, std::vector<Constant>,
                            std::vector<GraphId>, std::vector<Type>, Reference>;

  std::string name;
  Data data;
};

struct Schema;

struct Node {
  // The operator of a current node of the standard domain, such as "Conv", or
  // "Linear". Empty for all others, so it is the thing to dispatch on.
  absl::string_view op() const {
    return current && domain.empty() ? absl::string_view(op_type) : "";
  }

  // The version of `domain` whose meaning it has.
  int effective_opset() const {
    return op().empty() || opset > kTargetOpset ? opset : kTargetOpset;
  }

  // kAbsent past the end too.
  ValueId input(size_t i) const {
    return i < inputs.size() ? inputs[i] : kAbsent;
  }
  ValueId output(size_t i) const {
    return i < outputs.size() ? outputs[i] : kAbsent;
  }

  // The attribute, else the schema's default for it, else null.
  const Attribute* FindAttribute(absl::string_view attribute) const;
  // Null also if it is not a T.
  template <typename T>
  const T* Find(absl::string_view attribute) const {
    const Attribute* found = FindAttribute(attribute);
    return found ? std::get_if<T>(&found->data) : nullptr;
  }
  bool Has(absl::string_view attribute) const {
    return FindAttribute(attribute) != nullptr;
  }
  // These give `fallback`, or an empty list, where Find() gives null.
  int64_t Int(absl::string_view attribute, int64_t fallback = 0) const;
  float Float(absl::string_view attribute, float fallback = 0) const;
  absl::string_view String(absl::string_view attribute,
                           absl::string_view fallback = "") const;
  absl::Span<const int64_t> Ints(absl::string_view attribute) const;
  absl::Span<const float> Floats(absl::string_view attribute) const;
  absl::Span<const std::string> Strings(absl::string_view attribute) const;

  // Adds or replaces.
  void Set(absl::string_view attribute, Attribute::Data data);
  void Erase(absl::string_view attribute);

  // The graphs that its attributes hold.
  std::vector<GraphId> Subgraphs() const;

  // Unique in the model once identifiers are assigned, such as "conv2d1".
  std::string name;
  // May be empty or repeated.
  std::string original_name;
  // Empty for the standard domain.
  std::string domain;
  std::string op_type;
  // Chooses among local functions of one name.
  std::string overload;
  // The count of spatial axes, 1 to 3, of a convolution or pool that was
  // specialised; otherwise 0. `op_type` stays "Conv", and Kind() is "Conv2d".
  int spatial_rank = 0;
  // The version of `domain` that it was written for.
  int opset = kTargetOpset;
  // Whether the node is "current": a known operator, written as in kTargetOpset
  // or a later opset, and checked against its schema. Counts of inputs and
  // outputs are in range, required slots and attributes are present, and
  // attributes are of the right kind. Their values, and the types of inputs,
  // may still be anything.
  bool current = false;
  // Null for an unknown operator and for Linear.
  const Schema* schema = nullptr;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Attribute> attributes;
  // Why the pass that upgrades or lowers such nodes left this one as it was.
  std::string why_kept;
  // The operator of the file's node, if this is one of the nodes that it was
  // lowered to. Those share one pointer.
  std::shared_ptr<const std::string> lowered_from;
};

// The main graph or the body of an If, Loop or the like. A body belongs to one
// node, and reads outer values by their ids.
struct Graph {
  std::string name;
  std::vector<ValueId> inputs;
  // Any value in scope: an input, a constant or a capture too, and one value
  // may stand twice.
  std::vector<ValueId> outputs;
  std::vector<Node> nodes;
  // The outer values, other than constants, that it or a body inside it reads.
  // Set by the last step of normalisation.
  std::vector<ValueId> captures;
};

// A local function. Its body reads nothing from outside.
struct Function {
  std::string domain;
  std::string name;
  std::string overload;
  GraphId body{};
  std::map<std::string, int> opsets;
  // The attributes without a default, and those with one.
  std::vector<std::string> attribute_names;
  std::vector<Attribute> attribute_defaults;
};

// Adding a value or a graph keeps references to the others valid. The tables
// may hold entries that nothing refers to any more: walk from main().
struct Model {
  Graph& graph(GraphId id) { return graphs[static_cast<size_t>(id)]; }
  const Graph& graph(GraphId id) const {
    return graphs[static_cast<size_t>(id)];
  }
  Graph& main() { return graph(GraphId::kMain); }
  const Graph& main() const { return graph(GraphId::kMain); }

  ValueId AddValue(Value value = {});
  ValueId AddConstant(Constant constant);
  GraphId AddGraph();
  // Null if `id` is kAbsent or not a constant.
  const Constant* FindConstant(ValueId id) const;
  // The unknown type if `id` is kAbsent.
  const Type& TypeOf(ValueId id) const;

  std::deque<Value> values;
  std::deque<Graph> graphs{1};
  // The file's names for main().outputs, in step with them.
  std::vector<std::string> output_names;
  // The ranks that it declares for them, or -1.
  std::vector<int> output_ranks;
  // False if the caller has turned inference off.
  bool has_inferred_types = true;
  std::vector<Function> functions;
  // The file's version of each domain.
  std::map<std::string, int> opsets;
  int64_t ir_version = 0;
  std::string producer_name;
  std::string producer_version;
  std::string domain;
  int64_t model_version = 0;
  std::string doc_string;
  std::map<std::string, std::string> metadata;
  // By a node's name in the file, the module of torch's that it was exported
  // from, such as "model.layers.0.mlp", if its metadata says.
  std::map<std::string, std::string> node_scopes;
};

// The operator with its specialisation: "Conv2d", "MaxPool1d", "Relu".
std::string Kind(const Node& node);

// The operator with its domain: "Conv", "com.microsoft.Gelu".
std::string OperatorName(const Node& node);

// For messages: "Conv node 'stem'", or, if it has no name, "the Conv node that
// writes 'y'".
std::string Describe(const Model& model, const Node& node);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_IR_IR_H_
