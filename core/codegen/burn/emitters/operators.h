#ifndef LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_OPERATORS_H_
#define LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_OPERATORS_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitter.h"

namespace loadstone::burn {

struct Operator {
  absl::string_view name;
  EmitFunction emit;
};

// Each file of this folder lists its operators.
std::vector<Operator> AttentionOperators();
std::vector<Operator> BinaryOperators();
std::vector<Operator> ControlFlowOperators();
std::vector<Operator> ConvolutionOperators();
std::vector<Operator> CreationOperators();
std::vector<Operator> IndexingOperators();
std::vector<Operator> MatrixOperators();
std::vector<Operator> NormalizationOperators();
std::vector<Operator> PlacementOperators();
std::vector<Operator> PoolingOperators();
std::vector<Operator> QuantizationOperators();
std::vector<Operator> RandomOperators();
std::vector<Operator> RecurrentOperators();
std::vector<Operator> ReductionOperators();
std::vector<Operator> SamplingOperators();
std::vector<Operator> SequenceOperators();
std::vector<Operator> ShapeOperators();
std::vector<Operator> SignalOperators();
std::vector<Operator> UnaryOperators();

// Null if `op` has none.
EmitFunction FindEmitter(absl::string_view op);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_OPERATORS_H_
