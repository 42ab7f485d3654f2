#ifndef LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_ORDERING_H_
#define LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_ORDERING_H_

#include <vector>

#include "core/codegen/burn/structure/assembly.h"

namespace loadstone::burn {

// Returns `steps`, which can run as they stand, with each operand made just
// before its first reader, and the longest chain ending last. Tools that save a
// model sort its nodes anew, and this makes its equal layers read alike again.
std::vector<Step> InOrderOfUse(std::vector<Step> steps);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_ORDERING_H_
