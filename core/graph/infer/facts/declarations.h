#ifndef LOADSTONE_CORE_GRAPH_INFER_FACTS_DECLARATIONS_H_
#define LOADSTONE_CORE_GRAPH_INFER_FACTS_DECLARATIONS_H_

// Compares the types that a file declares with those that are inferred. Files
// keep stale declarations after their inputs are edited, so inference always
// wins.

#include "core/graph/infer/facts/fact.h"
#include "core/graph/ir/type.h"

namespace loadstone::graph::ops {

enum class Agreement {
  kConsistent,
  // A number is declared for an extent that depends on the inputs.
  kTooSpecific,
  kContradictory,
};

Agreement Compare(const Fact& inferred, const Type& declared);

// Takes the kind, the element type and a tensor's rank from `declared` where
// `fact` lacks them. Extents are not taken, since folding would build on them.
void AdoptTypeAndRank(Fact& fact, const Type& declared);

}  // namespace loadstone::graph::ops

#endif  // LOADSTONE_CORE_GRAPH_INFER_FACTS_DECLARATIONS_H_
