#ifndef LOADSTONE_CORE_GRAPH_PASSES_NORMALIZE_H_
#define LOADSTONE_CORE_GRAPH_PASSES_NORMALIZE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/graph/ir/findings.h"
#include "core/graph/ir/ir.h"
#include "core/tensor/named_tensor.h"
#include "loadstone/v1/view.pb.h"

namespace loadstone::graph {

// A model as its file has it, with names resolved to ids, and what the reader
// found wrong on the way.
struct SourceModel {
  Model model;
  Findings findings;
  // About what the file holds besides its weights.
  uint64_t structure_bytes = 0;
};

struct PassReport {
  std::string name;
  bool enabled = true;
  // A sentence for each change.
  Notes changes;
};

// With the default passes on:
// - Nodes are in an order in which they can run, and all are needed.
// - There are no functions, no Constant nodes and no Identity nodes.
// - Known operators are `current`, and their defaults are written out. What
//   became an input by opset 27 is one: the axes of Squeeze, Unsqueeze and
//   every Reduce, Slice's bounds, Clip's limits, pads, split, k and so on.
//   Upsample is Resize, Scatter is ScatterElements, Softmax acts on one axis.
// - Conv, ConvTranspose, MaxPool, AveragePool and LpPool of a known rank have
//   `kernel_shape`, `strides`, `dilations` and, unless `auto_pad` is SAME_UPPER
//   or SAME_LOWER, `pads`.
// - Linear(x, weight, bias?) is x @ weight + bias. `weight` is a constant float
//   [in, out], `bias` a constant [out], and x has any rank from 1.
// - Names are unique identifiers of lower-case letters, digits and "_".
// - Inputs on which no output depends are gone, but one of which only the shape
//   was needed stays. Outputs keep their count and order.
struct NormalizedModel {
  Model model;
  std::vector<PassReport> passes;
  // The inputs that were removed, in the file's order.
  std::vector<ValueId> unused_inputs;
  // The file's inputs, used or not, less those that have an initializer.
  std::vector<ValueId> declared_inputs;
  std::vector<std::string> warnings;
  // Of the file's structure and of the constants that folding computed.
  uint64_t data_bytes = 0;
};

// GRAPH_INVALID: lists every problem found.
// INVALID_REQUEST: `options` names a pass or a dimension that does not exist.
absl::StatusOr<NormalizedModel> Normalize(SourceModel source,
                                          const v1::GraphOptions& options,
                                          const Context& context);

// `options` with the passes enabled that are off by default, and that code
// generation needs for any target. A pass that they disable stays off.
v1::GraphOptions ForCodeGeneration(v1::GraphOptions options);

// The same, and also the passes that shorten the graph and leave equal layers
// equal node for node. They keep the results, but change nodes and their names.
v1::GraphOptions ForReadableCode(v1::GraphOptions options);

// The pass that writes operators from outside the standard as standard ones,
// and whether it knows the operator of `node`.
inline constexpr absl::string_view kLowerOperators = "lower_operators";
bool HasLowering(const Node& node);

// The constants that the graph reads, by the names that it gives them.
Checkpoint GraphWeights(const NormalizedModel& normalized);

// About how much memory it holds, for a cache.
uint64_t ApproximateBytes(const NormalizedModel& normalized);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_PASSES_NORMALIZE_H_
