#ifndef LOADSTONE_CORE_GRAPH_MESSAGES_ITEM_PROTOS_H_
#define LOADSTONE_CORE_GRAPH_MESSAGES_ITEM_PROTOS_H_

// The API's message for each part of a normalised model.

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/graph/ir/ir.h"
#include "core/graph/ir/weights.h"
#include "loadstone/v1/graph.pb.h"

namespace loadstone::graph {

// How the API refers to what attributes hold.
struct References {
  absl::flat_hash_map<const Constant*, absl::string_view> constant_names;
  absl::flat_hash_map<GraphId, uint32_t> subgraph_ids;
};

void TypeToProto(const Type& type, v1::ValueType& proto);
void ValueToProto(const Value& value, v1::GraphValue& proto);
// Reads the elements of a small constant.
absl::Status ConstantToProto(const NamedConstant& named, const Context& context,
                             v1::GraphConstant& proto);
void NodeToProto(const Model& model, const Node& node,
                 const References& references, v1::GraphNode& proto);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_MESSAGES_ITEM_PROTOS_H_
