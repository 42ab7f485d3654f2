#include "core/graph/passes/editing.h"

#include <string>
#include <utility>

#include "core/base/status.h"
#include "core/graph/infer/facts/elements.h"
#include "core/graph/ir/schema.h"
#include "core/graph/ir/walk.h"

namespace loadstone::graph {

Node NodeLike(const Node& origin, absl::string_view op_type,
              std::vector<ValueId> inputs, ValueId output) {
  Node made{.original_name = origin.original_name,
            .op_type = std::string(op_type),
            .opset = origin.opset,
            .inputs = std::move(inputs),
            .outputs = {output},
            .lowered_from = origin.lowered_from};
  MakeCurrent(made);
  return made;
}

ValueId AddLiteral(Model& model, Constant constant) {
  const ValueId id = model.AddConstant(std::move(constant));
  model.values[id].is_literal = true;
  return id;
}

absl::StatusOr<std::optional<double>> ReadScalar(const Model& model, ValueId id,
                                                 const Context& context) {
  const Constant* constant = model.FindConstant(id);
  if (constant == nullptr || !IsFloat(constant->dtype()) ||
      !ops::IsComputable(constant->dtype()) ||
      constant->tensor().element_count() != 1) {
    return std::optional<double>();
  }
  ASSIGN_OR_RETURN(const ops::Elements elements,
                   ops::Decode(constant->tensor(), context));
  return elements[0].real;
}

void Replacements::Apply(std::vector<ValueId>& ids) const {
  for (ValueId& id : ids) {
    const auto found = targets_.find(id);
    if (found != targets_.end()) id = found->second;
  }
}

void Replacements::ApplyEverywhere(Model& model) const {
  for (const GraphId id : GraphsWithin(model)) {
    Graph& graph = model.graph(id);
    for (Node& node : graph.nodes) Apply(node.inputs);
    Apply(graph.outputs);
  }
}

}  // namespace loadstone::graph
