#include "core/codegen/burn/emitters/operators.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace loadstone::burn {

EmitFunction FindEmitter(absl::string_view op) {
  static const auto* const emitters = [] {
    auto* table = new absl::flat_hash_map<absl::string_view, EmitFunction>;
    for (const auto family :
         {AttentionOperators, BinaryOperators, ControlFlowOperators,
          ConvolutionOperators, CreationOperators, IndexingOperators,
          MatrixOperators, NormalizationOperators, PlacementOperators,
          PoolingOperators, QuantizationOperators, RandomOperators,
          RecurrentOperators, ReductionOperators, SamplingOperators,
          SequenceOperators, ShapeOperators, SignalOperators, UnaryOperators}) {
      for (const Operator& entry : family()) (*table)[entry.name] = entry.emit;
    }
    return table;
  }();
  const auto found = emitters->find(op);
  return found == emitters->end() ? nullptr : found->second;
}

}  // namespace loadstone::burn
