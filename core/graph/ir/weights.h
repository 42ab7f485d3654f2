#ifndef LOADSTONE_CORE_GRAPH_IR_WEIGHTS_H_
#define LOADSTONE_CORE_GRAPH_IR_WEIGHTS_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/graph/ir/ir.h"
#include "core/tensor/named_tensor.h"

namespace loadstone::graph {

// Points into a Model.
struct NamedConstant {
  std::string name;
  absl::string_view original_name;
  const Constant* constant;
};

// The constant values that the graph reads, in order of first use.
std::vector<ValueId> UsedConstants(const Model& model,
                                   GraphId root = GraphId::kMain);

// Those of a normalised model, then the tensors in its nodes' attributes, which
// are named NODE.ATTRIBUTE. No two have one name.
std::vector<NamedConstant> ListConstants(const Model& model);

Checkpoint ToCheckpoint(const Model& model,
                        absl::Span<const NamedConstant> constants);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_IR_WEIGHTS_H_
