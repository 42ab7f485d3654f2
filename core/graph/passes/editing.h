#ifndef LOADSTONE_CORE_GRAPH_PASSES_EDITING_H_
#define LOADSTONE_CORE_GRAPH_PASSES_EDITING_H_

// What the passes share that change a graph after its types are inferred.

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/graph/ir/ir.h"

namespace loadstone::graph {

// A current node with the name and the opset of `origin`.
Node NodeLike(const Node& origin, absl::string_view op_type,
              std::vector<ValueId> inputs, ValueId output);

// Adds a constant that is no weight.
ValueId AddLiteral(Model& model, Constant constant);

// The number in `id`, if that is a float constant of one element.
absl::StatusOr<std::optional<double>> ReadScalar(const Model& model, ValueId id,
                                                 const Context& context);

// Values whose readers are to read others instead.
class Replacements {
 public:
  // `to` is never replaced itself.
  void Add(ValueId from, ValueId to) { targets_[from] = to; }
  void Apply(std::vector<ValueId>& ids) const;
  // To the inputs of all nodes and the outputs of all graphs.
  void ApplyEverywhere(Model& model) const;

 private:
  absl::flat_hash_map<ValueId, ValueId> targets_;
};

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_PASSES_EDITING_H_
