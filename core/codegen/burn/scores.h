#ifndef LOADSTONE_CORE_CODEGEN_BURN_SCORES_H_
#define LOADSTONE_CORE_CODEGEN_BURN_SCORES_H_

#include <vector>

#include "absl/types/span.h"
#include "core/graph/ir/ir.h"

namespace loadstone::burn {

// By value, whether its elements go only into softmaxes: directly, or through
// sums, casts and reshapes. `use_counts` are those of graph::CountUses().
//
// Such sums are kept in F32. In F16, a score of -16 plus a mask of the least
// number is minus infinity, and a row of those gives NaN.
std::vector<bool> FindScores(const graph::Model& model,
                             absl::Span<const int> use_counts);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_SCORES_H_
