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

// The rule of a `current` node, or of one of ONNX Runtime's own operators. Null
// for any other.
const Rule* FindRule(const Node& node);
// The rule of a standard operator, or null.
const Rule* FindStandardRule(absl::string_view op_type);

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

// The operators that ONNX Runtime's optimiser and quantiser write. Their names
// have the domain in front, as in "com.microsoft.Gelu". Nothing has checked
// such a node, so if its rule fails, it is only treated as an unknown operator.
Rules RuntimeRules();
Rules RuntimeAttentionRules();

// The rule of an operator whose output is like its first input.
void KeepShape(Site& site);
// The same, for one that works along the attribute `axis`.
void KeepShapeAlongAxis(Site& site);
// The shape that NumPy's matmul gives for two shapes of rank 1 or more.
Extents MatrixProduct(Site& site, const Extents& a, const Extents& b);

}  // namespace loadstone::graph::ops

#endif  // LOADSTONE_CORE_GRAPH_INFER_RULES_RULES_H_
