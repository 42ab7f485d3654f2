#ifndef LOADSTONE_CORE_GRAPH_PASSES_SIMPLIFY_SHAPES_H_
#define LOADSTONE_CORE_GRAPH_PASSES_SIMPLIFY_SHAPES_H_

// The parts of SimplifyShapes(), in order. Each changes only the main graph,
// leaves dead nodes behind, and keeps `facts` true.

#include "absl/status/status.h"
#include "core/graph/infer/exact_facts.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {

// Bypasses the nodes that give their input back, and joins changes of layout
// that follow one another.
absl::Status BypassNoOps(Job& job, const ExactFacts& facts, Notes& changes);

// Gives a Reshape or an Expand a constant target where one means the same.
absl::Status MakeTargetsConstant(Job& job, const ExactFacts& facts,
                                 Notes& changes);

// Builds each list of extents straight from where its extents arise, which is
// an input wherever that can be.
absl::Status RebuildExtents(Job& job, const ExactFacts& facts, Notes& changes);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_PASSES_SIMPLIFY_SHAPES_H_
