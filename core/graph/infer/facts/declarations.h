#ifndef LOADSTONE_CORE_GRAPH_INFER_FACTS_DECLARATIONS_H_
#define LOADSTONE_CORE_GRAPH_INFER_FACTS_DECLARATIONS_H_

// Compares the types that a file declares with those that are inferred. Apart
// from those of the model's inputs, declarations are claims that no runtime
// enforces, and files keep stale ones after their inputs are edited. So
// inference always wins.

#include "core/graph/infer/facts/fact.h"
#include "core/graph/ir/ir.h"
#include "core/graph/ir/type.h"

namespace loadstone::graph::ops {

enum class Agreement {
  kConsistent,
  // A number is declared for an extent that depends on the inputs.
  kTooSpecific,
  kContradictory,
};

Agreement Compare(const Fact& inferred, const Type& declared);

// Takes the kind and the element type from `declared` where `fact` lacks them.
// Runtimes check these when they load a model.
void AdoptType(Fact& fact, const Type& declared);

// Merges the dimensions that follow from the file's claims into `shown`, which
// has those that follow from `proven`. A claim fills in only what is unknown,
// and gives no number for an extent that the graph shows to vary.
void MergeClaims(const Type& claimed, const Fact& proven, Type& shown);

// Takes from `shown` the numbers that are neither proven nor declared. Those
// that follow from a claimed rank, such as the length of a Shape, are too
// doubtful for the model's interface.
void DropUndeclaredNumbers(const Value& value, Type& shown);

}  // namespace loadstone::graph::ops

#endif  // LOADSTONE_CORE_GRAPH_INFER_FACTS_DECLARATIONS_H_
