#ifndef LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_REPEATS_H_
#define LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_REPEATS_H_

#include <vector>

#include "core/codegen/burn/structure/assembly.h"
#include "core/codegen/burn/structure/signature.h"

namespace loadstone::burn {

// Puts the numbered modules that `steps` call into a Vec, where several in a
// row have one type. Their calls become a loop if they follow one another, and
// - each argument is the same for all, or one of a few in turns, or a result of
//   the call before, or the call's item of an input list;
// - each result goes only to the next call, or to its item of an output list.
// `signature` is null but for the model's own `forward`, which has those lists.
std::vector<Step> RollRepeats(Assembly& assembly, Signature* signature,
                              std::vector<Step> steps);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_REPEATS_H_
