#include "core/graph/infer/rules/rules.h"

#include "absl/container/flat_hash_map.h"

namespace loadstone::graph::ops {

const Rule* FindRule(const Node& node) {
  // No two of the known domains have an operator of the same name.
  static const auto* const kTable = [] {
    auto* table = new absl::flat_hash_map<absl::string_view, Rule>;
    for (const auto family :
         {AttentionRules, ControlFlowRules, ConvolutionRules, ElementwiseRules,
          GeneratorRules, ImageRules, IndexingRules, LayerRules,
          LinearAlgebraRules, QuantizationRules, ReductionRules, ReshapingRules,
          SequenceRules, SignalRules, SlicingRules, TextRules,
          TraditionalRules}) {
      for (const Rule& rule : family()) table->emplace(rule.op_type, rule);
    }
    return table;
  }();
  if (!node.current) return nullptr;
  const auto found = kTable->find(node.op_type);
  return found == kTable->end() ? nullptr : &found->second;
}

void KeepShape(Site& site) { site.output().dims = site.input(0).dims; }

void KeepShapeAlongAxis(Site& site) {
  KeepShape(site);
  if (const Extents* dims = site.dims(0)) {
    site.Axis(site.node().Int("axis"), dims->size());
  }
}

}  // namespace loadstone::graph::ops
