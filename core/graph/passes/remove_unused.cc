#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/graph/ir/walk.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {
namespace {

// Sweeps backwards, so that all of a value's readers come before its producer.
void Sweep(Model& model, GraphId id, std::vector<bool>& needed,
           Notes& changes) {
  Graph& graph = model.graph(id);
  const auto is_dead = [&](const Node& node) {
    return std::none_of(
        node.outputs.begin(), node.outputs.end(),
        [&](ValueId output) { return output != kAbsent && needed[output]; });
  };
  for (const ValueId output : graph.outputs) needed[output] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (is_dead(*node)) {
      changes.Add(absl::StrCat("removed ", Describe(model, *node)));
      continue;
    }
    for (const ValueId input : node->inputs) {
      if (input != kAbsent) needed[input] = true;
    }
    for (const GraphId body : node->Subgraphs()) {
      Sweep(model, body, needed, changes);
    }
  }
  std::erase_if(graph.nodes, is_dead);
}

}  // namespace

absl::Status RemoveDeadNodes(Job& job, Notes& changes) {
  std::vector<bool> needed(job.model.values.size());
  Sweep(job.model, GraphId::kMain, needed, changes);
  return absl::OkStatus();
}

absl::Status RemoveUnusedInputs(Job& job, Notes& changes) {
  const std::vector<int> uses = CountUses(job.model);
  std::erase_if(job.model.main().inputs, [&](ValueId id) {
    if (uses[id] > 0) return false;
    job.result.unused_inputs.push_back(id);
    changes.Add(absl::StrCat("removed input ",
                             Quote(job.model.values[id].original_name)));
    return true;
  });
  return absl::OkStatus();
}

}  // namespace loadstone::graph
