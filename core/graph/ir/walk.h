#ifndef LOADSTONE_CORE_GRAPH_IR_WALK_H_
#define LOADSTONE_CORE_GRAPH_IR_WALK_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "core/graph/ir/ir.h"

namespace loadstone::graph {

// `root` and the graphs inside it, breadth first.
std::vector<GraphId> GraphsWithin(const Model& model,
                                  GraphId root = GraphId::kMain);

// Visits the nodes of the main graph and of its bodies, in GraphsWithin order.
void ForEachNode(Model& model, absl::FunctionRef<void(Node&)> visit);
void ForEachNode(const Model& model,
                 absl::FunctionRef<void(const Node&)> visit);

// How often each value is a node's input or a graph's output, by id.
std::vector<int> CountUses(const Model& model);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_IR_WALK_H_
