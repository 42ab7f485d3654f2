#ifndef LOADSTONE_CORE_GRAPH_INFER_PROPAGATE_H_
#define LOADSTONE_CORE_GRAPH_INFER_PROPAGATE_H_

#include "absl/status/status.h"
#include "core/base/context.h"
#include "core/graph/ir/findings.h"
#include "core/graph/ir/ir.h"

namespace loadstone::graph {

// Infers the type of every value in one sweep over the sorted graph and its
// bodies. Constants and the main graph's inputs have their `type` already; all
// other values get theirs here, with `declared_type` filling in only what
// inference leaves unknown. Nodes that are not `current` are opaque.
//
// If `folded` is not null, a node whose outputs can all be computed, within
// bounds on size, is removed and noted there, and its outputs become constants.
//
// A node that cannot run is an error in `findings`. The status reports only
// limits, cancellation and failed reads.
absl::Status Propagate(Model& model, Notes* folded, Findings& findings,
                       const Context& context);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_INFER_PROPAGATE_H_
