#ifndef LOADSTONE_CORE_GRAPH_PASSES_UPGRADE_RULES_H_
#define LOADSTONE_CORE_GRAPH_PASSES_UPGRADE_RULES_H_

#include <optional>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/graph/ir/ir.h"
#include "core/graph/passes/rewrite.h"

namespace loadstone::graph {

// Respells a node that was written before a change to its operator.
struct UpgradeRule {
  // The opset that made the change.
  int opset;
  void (*apply)(Rewrite&);
  // Whether it reads the types of the inputs. Such a rule is its operator's
  // last, and the shapes of the outputs are the same with and without it.
  bool needs_types = false;
};

// The rules of a standard operator, oldest first.
absl::Span<const UpgradeRule> UpgradeRules(absl::string_view op_type);

// Whether a known operator must be rewritten for the target opset.
bool IsOutdated(const Node& node);

// The first opset after the node's own that has dropped its operator or its
// mode, if any has.
std::optional<int> RetirementOpset(const Node& node);

// Whether an outdated node, left as it is, would mean the same at `opset` as at
// its own.
bool KeepsMeaningAt(const Node& node, int opset);

// The oldest opset at which a current node means what it does now, provided
// that it fits that opset's schema.
int FirstOpsetOfMeaning(absl::string_view op_type);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_PASSES_UPGRADE_RULES_H_
