#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/graph/ir/walk.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {

// Graphs are sorted and outer ones come first, so an Identity's input has been
// resolved to its root by the time that its output becomes an alias.
absl::Status RemoveIdentities(Job& job, Notes& changes) {
  Model& model = job.model;
  std::vector<ValueId> roots(model.values.size());
  std::iota(roots.begin(), roots.end(), 0);
  const auto resolve = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      if (id != kAbsent) id = roots[id];
    }
  };
  for (const GraphId id : GraphsWithin(model)) {
    Graph& graph = model.graph(id);
    for (Node& node : graph.nodes) {
      resolve(node.inputs);
      if (node.op() != "Identity") continue;
      roots[node.outputs[0]] = node.inputs[0];
      changes.Add(absl::StrCat("removed ", Describe(model, node)));
      // What a branch declares may hold only when that branch is taken.
      const Type& claimed = model.values[node.outputs[0]].declared_type;
      Type& declared = model.values[node.inputs[0]].declared_type;
      if (id == GraphId::kMain && declared.kind == Type::Kind::kUnknown) {
        declared = claimed;
      }
    }
    resolve(graph.outputs);
    std::erase_if(graph.nodes,
                  [](const Node& node) { return node.op() == "Identity"; });
  }
  return absl::OkStatus();
}

}  // namespace loadstone::graph
