#ifndef LOADSTONE_CORE_GRAPH_INFER_PROPAGATE_H_
#define LOADSTONE_CORE_GRAPH_INFER_PROPAGATE_H_

#include "absl/status/status.h"
#include "core/base/context.h"
#include "core/graph/ir/findings.h"
#include "core/graph/ir/ir.h"

namespace loadstone::graph {

// Infers the type of every value of the sorted graph and its bodies. Constants
// and the main graph's inputs have their `type` already; all other values get
// theirs here.
//
// The first sweep starts from facts alone: the inputs' types, ranks and fixed
// extents. It sets `type`, and trusts `declared_type` only for what an unknown
// operator gives. If the file's other claims would add something, a second
// sweep assumes them too, and changes nothing but `annotated_type`.
//
// A sweep keeps a Fact for each value. For each node, the operator's Rule
// (rules/) gets the inputs' facts through a Site, and sets the outputs'. A
// fact's extents are formulas (Expr), and it also tracks the elements of short
// tensors, because exporters compute shapes with ordinary nodes:
//
//   x                           F32[batch, 8, 4]
//   s = Shape(x)                I64[3], elements (batch, 8, 4)
//   n = Gather(s, [0])          I64[1], elements (batch)
//   t = Concat(n, [-1])         I64[2], elements (batch, -1)
//   y = Reshape(x, t)           F32[batch, 32], as 32*batch / batch = 32
//
// If `folded` is not null, a node whose outputs can all be computed, within
// bounds on size, is removed and noted there, and its outputs become constants.
// Above, that would be the first three nodes if `batch` were a number.
//
// A node that cannot run is an error in `findings`. The status reports only
// limits, cancellation and failed reads.
absl::Status Propagate(Model& model, Notes* folded, Findings& findings,
                       const Context& context);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_INFER_PROPAGATE_H_
