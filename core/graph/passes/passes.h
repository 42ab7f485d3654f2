#ifndef LOADSTONE_CORE_GRAPH_PASSES_PASSES_H_
#define LOADSTONE_CORE_GRAPH_PASSES_PASSES_H_

// The steps of Normalize(), in the order in which they run. Each takes time
// linear in the graph's size and notes what it changed. What is wrong with the
// model goes to the job's findings; the status is for limits, cancellation and
// bad requests.

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/graph/ir/findings.h"
#include "core/graph/ir/ir.h"
#include "core/graph/passes/normalize.h"

namespace loadstone::graph {

inline constexpr absl::string_view kFoldConstants = "fold_constants";

struct Job {
  Model& model;
  Findings& findings;
  NormalizedModel& result;
  const v1::GraphOptions& options;
  const Context& context;
  // What inference found while it served folding.
  Findings inference;
  // Whether the model is upgraded even if it has a node that runtimes accept
  // only in an old opset. Such a model serves code generation but not export.
  bool upgrades_past_retired = false;
};

// Puts producers before consumers, moving as little as it can. Reports cycles.
absl::Status SortNodes(Job& job, Notes& changes);
// Reports cycles, and nodes that are out of order.
absl::Status CheckOrder(Job& job, Notes& changes);

// Replaces each call of a local function with its body.
absl::Status InlineFunctions(Job& job, Notes& changes);

// Binds each known operator to its schema and reports where it breaks it.
absl::Status CheckNodes(Job& job, Notes& changes);

// Gives symbolic dimensions the values that the options ask for, and frees
// or warns of the inputs' extents of 0.
absl::Status FixDimensions(Job& job, Notes& changes);

// Turns Constant nodes into constant values, as initializers are.
absl::Status LiftConstants(Job& job, Notes& changes);

// Writes as standard operators those whose rules read no types. The retired
// ones are among them, and must be gone before the opset is upgraded.
absl::Status LowerWithoutTypes(Job& job, Notes& changes);

// Respells old operators as the target opset would, and writes out defaults.
absl::Status UpgradeOpset(Job& job, Notes& changes);

absl::Status RemoveIdentities(Job& job, Notes& changes);

// Removes the nodes, and the main graph's inputs, on which no output depends.
absl::Status RemoveDeadNodes(Job& job, Notes& changes);
absl::Status RemoveUnusedInputs(Job& job, Notes& changes);

// Writes the rest of ONNX Runtime's own operators as standard ones.
absl::Status LowerWithTypes(Job& job, Notes& changes);

// Folding and inference need each other, so they share one sweep.
absl::Status FoldConstants(Job& job, Notes& changes);
absl::Status InferTypes(Job& job, Notes& changes);
absl::Status KeepDeclaredTypes(Job& job, Notes& changes);

// The next four also remove dead nodes, without noting those.

// Removes nodes that change nothing, and most of those that compute shapes.
absl::Status SimplifyShapes(Job& job, Notes& changes);

// Makes one node of a written-out LayerNormalization or RMSNormalization, and
// of a written-out Gelu or Swish.
absl::Status FuseNorms(Job& job, Notes& changes);
absl::Status FuseActivations(Job& job, Notes& changes);

// Computes equal values once, and puts those that layers share before them.
absl::Status MergeEqualNodes(Job& job, Notes& changes);

// Conv becomes Conv1d, Conv2d or Conv3d; so do ConvTranspose and the pools.
absl::Status SpecializeRanks(Job& job, Notes& changes);

// Gemm, and MatMul with an optional Add, become Linear where that is exact.
absl::Status FuseLinear(Job& job, Notes& changes);

// Names nodes and values as Burn does, or else as the file does, made unique.
absl::Status AssignIdentifiers(Job& job, Notes& changes);
absl::Status KeepOriginalNames(Job& job, Notes& changes);

// Sets Graph::captures.
absl::Status FindCaptures(Job& job, Notes& changes);

// Refuses a graph that is small in memory but would be vast as messages, as one
// is in which many values share a long symbol.
absl::Status CheckWrittenSize(Job& job, Notes& changes);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_PASSES_PASSES_H_
