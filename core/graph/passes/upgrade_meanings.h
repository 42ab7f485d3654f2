#ifndef LOADSTONE_CORE_GRAPH_PASSES_UPGRADE_MEANINGS_H_
#define LOADSTONE_CORE_GRAPH_PASSES_UPGRADE_MEANINGS_H_

// The upgrade rules for operators whose meaning changed, not just its spelling.

#include <optional>

#include "absl/strings/string_view.h"
#include "core/graph/passes/rewrite.h"

namespace loadstone::graph {

// Before opset 7 the second operand was aligned at `axis`, not at the end.
void UpgradeBroadcast(Rewrite& rewrite);
// Before opset 7 a vector of slopes ran along the channels.
void UpgradePRelu(Rewrite& rewrite);
// Before opset 14 the count of outputs chose training, and before 9 statistics
// could be kept per element.
void UpgradeBatchNorm(Rewrite& rewrite);
// Before opset 9 Scan ran over a batch.
void UpgradeScan(Rewrite& rewrite);
// Before opset 11 coordinates were scaled from the corner.
void UpgradeResize(Rewrite& rewrite);
// Before opset 13 Softmax and its kin took all axes from `axis` on as one.
void UpgradeSoftmax(Rewrite& rewrite);
// Before opset 21 there was a scale and a bias per group, not per channel.
void UpgradeGroupNorm(Rewrite& rewrite);

// Whether `node` is a Resize in the mode tf_half_pixel_for_nn, which only
// opsets 11 and 12 have.
bool UsesDroppedResizeMode(const Node& node);
// The `nearest_mode` with which half_pixel picks the same elements as such a
// node, if there is one.
std::optional<absl::string_view> RoundingForHalfPixel(const Node& node);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_PASSES_UPGRADE_MEANINGS_H_
