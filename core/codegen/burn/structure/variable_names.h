#ifndef LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_VARIABLE_NAMES_H_
#define LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_VARIABLE_NAMES_H_

#include "core/codegen/burn/structure/assembly.h"

namespace loadstone::burn {

// Adds to the spellings of each module the names of its variables, much as a
// person would choose them. Inputs and outputs have the model's names. A result
// of a layer has the layer's, and a tensor that is merely worked on keeps its
// name: `let q_proj = q_proj.swap_dims(1, 2)`. A module's main input is `x`.
void NameVariables(Assembly& assembly);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_VARIABLE_NAMES_H_
