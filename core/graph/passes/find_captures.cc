#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {
namespace {

// `owners` has the graph that defines each value seen so far.
void Visit(Model& model, GraphId id, std::vector<GraphId>& owners) {
  Graph& graph = model.graph(id);
  absl::flat_hash_set<ValueId> seen;
  const auto define = [&](absl::Span<const ValueId> values) {
    for (const ValueId value : values) {
      if (value != kAbsent) owners[value] = id;
    }
  };
  const auto use = [&](absl::Span<const ValueId> values) {
    for (const ValueId value : values) {
      if (value != kAbsent && owners[value] != id &&
          !model.values[value].constant && seen.insert(value).second) {
        graph.captures.push_back(value);
      }
    }
  };
  graph.captures.clear();
  define(graph.inputs);
  for (const Node& node : graph.nodes) {
    use(node.inputs);
    for (const GraphId body : node.Subgraphs()) {
      Visit(model, body, owners);
      use(model.graph(body).captures);
    }
    define(node.outputs);
  }
  use(graph.outputs);
}

}  // namespace

absl::Status FindCaptures(Job& job, Notes&) {
  std::vector<GraphId> owners(job.model.values.size());
  Visit(job.model, GraphId::kMain, owners);
  return absl::OkStatus();
}

}  // namespace loadstone::graph
