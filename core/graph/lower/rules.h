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

// Rules that read no types: for ONNX Runtime's embeddings, and for the
// experiments that opset 10 dropped.
Rules EmbeddingRules();
Rules PackedTableRules();
Rules RetiredRules();

// Rules for the rest of ONNX Runtime's own operators. Inference must know each
// of those, so that the rules for later nodes get their types.
Rules AttentionRules();
Rules FusedRules();
Rules GroupQueryRules();
Rules NormRules();
Rules PackedWeightRules();
Rules QuantizedRules();

}  // namespace loadstone::graph::lower

#endif  // LOADSTONE_CORE_GRAPH_LOWER_RULES_H_
