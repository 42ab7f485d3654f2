#ifndef LOADSTONE_CORE_GRAPH_INFER_RULES_RULES_H_
#define LOADSTONE_CORE_GRAPH_INFER_RULES_RULES_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "core/graph/infer/facts/site.h"
#include "core/graph/ir/ir.h"

namespace loadstone::graph::ops {

// How to infer, and perhaps fold, one operator as its newest opset spells it.
// A rule states only what holds in every run that succeeds. Where runtimes or
// the specification disagree, it leaves the answer unknown.
struct Rule {
  absl::string_view op_type;
  void (*apply)(Site&);
  // Whether an input may be a sequence, an optional or a map.
  bool takes_containers = false;
};
using Rules = std::vector<Rule>;

// Null for a node that is not `current`, or whose operator has no rule.
const Rule* FindRule(const Node& node);

// The families, each in the file of its name.
Rules AttentionRules();
Rules ControlFlowRules();
Rules ConvolutionRules();
Rules ElementwiseRules();
Rules GeneratorRules();
Rules ImageRules();
Rules IndexingRules();
Rules LayerRules();
Rules LinearAlgebraRules();
Rules QuantizationRules();
Rules ReductionRules();
Rules ReshapingRules();
Rules SequenceRules();
Rules SignalRules();
Rules SlicingRules();
Rules TextRules();
Rules TraditionalRules();

// The rule of an operator whose output is like its first input.
void KeepShape(Site& site);
// The same, for one that works along the attribute `axis`.
void KeepShapeAlongAxis(Site& site);

}  // namespace loadstone::graph::ops

#endif  // LOADSTONE_CORE_GRAPH_INFER_RULES_RULES_H_
