#include "core/graph/ir/walk.h"

namespace loadstone::graph {

std::vector<GraphId> GraphsWithin(const Model& model, GraphId root) {
  std::vector<GraphId> graphs = {root};
  for (size_t i = 0; i < graphs.size(); ++i) {
    for (const Node& node : model.graph(graphs[i]).nodes) {
      for (const GraphId body : node.Subgraphs()) graphs.push_back(body);
    }
  }
  return graphs;
}

void ForEachNode(Model& model, absl::FunctionRef<void(Node&)> visit) {
  for (const GraphId id : GraphsWithin(model)) {
    for (Node& node : model.graph(id).nodes) visit(node);
  }
}

void ForEachNode(const Model& model,
                 absl::FunctionRef<void(const Node&)> visit) {
  for (const GraphId id : GraphsWithin(model)) {
    for (const Node& node : model.graph(id).nodes) visit(node);
  }
}

std::vector<int> CountUses(const Model& model) {
  std::vector<int> uses(model.values.size());
  for (const GraphId id : GraphsWithin(model)) {
    for (const Node& node : model.graph(id).nodes) {
      for (const ValueId input : node.inputs) {
        if (input != kAbsent) ++uses[input];
      }
    }
    for (const ValueId output : model.graph(id).outputs) ++uses[output];
  }
  return uses;
}

}  // namespace loadstone::graph
