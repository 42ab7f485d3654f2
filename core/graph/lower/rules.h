#ifndef LOADSTONE_CORE_GRAPH_LOWER_RULES_H_
#define LOADSTONE_CORE_GRAPH_LOWER_RULES_H_

// Rules that write operators from outside the standard as standard ones. Each
// gives the results of ONNX Runtime's CPU kernel, but for rounding.

#include <vector>

#include "absl/strings/string_view.h"
#include "core/graph/lower/lowering.h"

namespace loadstone::graph::lower {

struct Rule {
  // As OperatorName() gives it.
  absl::string_view name;
  void (*apply)(Lowering&);
};

using Rules = std::vector<Rule>;

// The experiments that opset 10 dropped. These rules read no types.
Rules RetiredRules();

// ONNX Runtime's own operators.
Rules AttentionRules();
Rules FusedRules();
Rules GroupQueryRules();
Rules NormRules();
Rules PackedWeightRules();
Rules QuantizedRules();

}  // namespace loadstone::graph::lower

#endif  // LOADSTONE_CORE_GRAPH_LOWER_RULES_H_
