#include "core/codegen/burn/scores.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/string_view.h"
#include "core/graph/ir/walk.h"

namespace loadstone::burn {

namespace {

// Their emitters take up Term::unrounded.
constexpr absl::string_view kScoreOperators[] = {"Add", "Cast", "Flatten",
                                                 "Reshape", "Sum"};

}  // namespace

std::vector<bool> FindScores(const graph::Model& model,
                             absl::Span<const int> use_counts) {
  std::vector<const graph::Node*> nodes;
  graph::ForEachNode(model,
                     [&](const graph::Node& node) { nodes.push_back(&node); });
  // Going backwards, a value's readers are settled before its node is.
  absl::c_reverse(nodes);
  std::vector<int> other_uses(use_counts.begin(), use_counts.end());
  std::vector<bool> reaches_softmax(use_counts.size());
  std::vector<bool> is_scores(use_counts.size());
  for (const graph::Node* node : nodes) {
    const graph::ValueId output = node->output(0);
    const bool takes_scores =
        node->op() == "Softmax" || node->op() == "LogSoftmax" ||
        (output != graph::kAbsent && is_scores[output] &&
         absl::c_linear_search(kScoreOperators, node->op()));
    if (!takes_scores && node->op() != "Shape") continue;
    for (const graph::ValueId input : node->inputs) {
      if (input == graph::kAbsent) continue;
      if (takes_scores) reaches_softmax[input] = true;
      is_scores[input] = --other_uses[input] == 0 && reaches_softmax[input];
    }
  }
  return is_scores;
}

}  // namespace loadstone::burn
