#include "core/graph/infer/rules/rules.h"

#include <initializer_list>

#include "absl/container/flat_hash_map.h"

namespace loadstone::graph::ops {
namespace {

class RuleIndex {
 public:
  RuleIndex(std::initializer_list<Rules (*)()> families) {
    for (const auto family : families) {
      for (const Rule& rule : family()) rules_.emplace(rule.op_type, rule);
    }
  }

  const Rule* Find(absl::string_view name) const {
    const auto found = rules_.find(name);
    return found == rules_.end() ? nullptr : &found->second;
  }

 private:
  absl::flat_hash_map<absl::string_view, Rule> rules_;
};

}  // namespace

const Rule* FindStandardRule(absl::string_view op_type) {
  // No two of the standard domains have an operator of the same name.
  static const auto* const kIndex = new RuleIndex(
      {AttentionRules, ControlFlowRules, ConvolutionRules, ElementwiseRules,
       GeneratorRules, ImageRules, IndexingRules, LayerRules,
       LinearAlgebraRules, QuantizationRules, ReductionRules, ReshapingRules,
       SequenceRules, SignalRules, SlicingRules, TextRules, TraditionalRules});
  return kIndex->Find(op_type);
}

const Rule* FindRule(const Node& node) {
  static const auto* const kRuntimeIndex =
      new RuleIndex({RuntimeRules, RuntimeAttentionRules});
  if (node.current) return FindStandardRule(node.op_type);
  if (node.schema != nullptr) return nullptr;
  return kRuntimeIndex->Find(OperatorName(node));
}

void KeepShape(Site& site) { site.output().dims = site.input(0).dims; }

void KeepShapeAlongAxis(Site& site) {
  KeepShape(site);
  if (const Extents* dims = site.dims(0)) {
    site.Axis(site.node().Int("axis"), dims->size());
  }
}

}  // namespace loadstone::graph::ops
