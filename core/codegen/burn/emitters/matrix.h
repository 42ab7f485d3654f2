#ifndef LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_MATRIX_H_
#define LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_MATRIX_H_

#include "core/codegen/burn/emitter.h"

namespace loadstone::burn {

// `a @ b` as NumPy has it, for tensors of one type.
Term MatrixProduct(Emitter& e, Term a, Term b);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_MATRIX_H_
