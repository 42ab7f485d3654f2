#ifndef LOADSTONE_CORE_GRAPH_MESSAGES_GRAPH_PROTO_H_
#define LOADSTONE_CORE_GRAPH_MESSAGES_GRAPH_PROTO_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/base/context.h"
#include "core/graph/passes/normalize.h"
#include "loadstone/v1/graph.pb.h"

namespace loadstone::graph {

// Gives the graph to `emit` as messages of about 1 MiB and never over 3 MiB,
// at least one, stopping if `emit` fails. The caller adds the fingerprint. A
// message lasts only for its call.
absl::Status EmitGraph(
    const NormalizedModel& normalized, const Context& context,
    absl::FunctionRef<absl::Status(v1::GetGraphResponse&)> emit);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_MESSAGES_GRAPH_PROTO_H_
