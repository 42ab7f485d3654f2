#ifndef LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_MATRIX_H_
#define LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_MATRIX_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/codegen/burn/emitter.h"

namespace loadstone::burn {

// The right operand of the MatMul `product` as the weight of a Linear layer, if
// it is a matrix that was made from a constant, as a dequantised one is.
std::optional<Weight> DerivedMatrix(Emitter& e, const graph::Node& product);

// `x` through a new Linear layer. `weights` are its matrix, and then its bias
// if it has one.
Term ThroughLinear(Emitter& e, const Term& x, std::vector<Weight> weights);

// `a @ b` as NumPy has it, for tensors of one type.
Term MatrixProduct(Emitter& e, const Term& a, const Term& b);

// The same as I32, for whole numbers in F32 of which any `run` products have an
// exact sum. Burn 0.22 only.
Term IntegerMatrixProduct(Emitter& e, const Term& a, const Term& b,
                          int64_t run);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_MATRIX_H_
