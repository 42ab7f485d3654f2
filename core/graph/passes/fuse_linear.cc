#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/graph/ir/walk.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {
namespace {

class LinearFuser {
 public:
  LinearFuser(Model& model, Notes& changes)
      : model_(model), changes_(changes), uses_(CountUses(model)) {}

  absl::Status Fuse(Graph& graph) {
    // The Linear nodes that came from a MatMul, by their output.
    absl::flat_hash_map<ValueId, Node*> products;
    for (Node& node : graph.nodes) {
      if (node.op() == "Gemm") {
        RETURN_IF_ERROR(FuseGemm(node));
      } else if (node.op() == "MatMul" && FindMatrix(node.inputs[1])) {
        MakeLinear(node, {node.inputs[0], node.inputs[1]});
        products[node.outputs[0]] = &node;
      } else if (node.op() == "Add") {
        for (const int side : {0, 1}) {
          const auto product = products.find(node.inputs[side]);
          if (product == products.end()) continue;
          RETURN_IF_ERROR(
              Absorb(node, node.inputs[1 - side], *product->second));
        }
      }
    }
    std::erase_if(graph.nodes, [](const Node& node) {
      return node.op() == "Add" && node.outputs.empty();
    });
    return absl::OkStatus();
  }

 private:
  const Constant* FindMatrix(ValueId id) const {
    const Constant* weight = model_.FindConstant(id);
    return weight && IsFloat(weight->dtype()) && weight->shape().size() == 2
               ? weight
               : nullptr;
  }

  // Whether adding `id` to a product of `rank` axes adds one number a column
  // and leaves its shape alone.
  bool IsBias(ValueId id, DataType dtype, int64_t columns, int rank) const {
    const Constant* bias = model_.FindConstant(id);
    if (bias == nullptr || bias->dtype() != dtype) return false;
    const Shape& shape = bias->shape();
    return !shape.empty() && std::ssize(shape) <= std::max(rank, 1) &&
           shape.back() == columns &&
           std::all_of(shape.begin(), shape.end() - 1,
                       [](int64_t extent) { return extent == 1; });
  }

  ValueId Derive(ValueId source, LazyTensor tensor) {
    const ValueId id = model_.AddConstant(Constant(std::move(tensor)));
    model_.values[id].original_name = model_.values[source].original_name;
    return id;
  }

  absl::StatusOr<ValueId> Transposed(ValueId id) {
    const auto [known, added] = transposed_.try_emplace(id);
    if (added) {
      ASSIGN_OR_RETURN(LazyTensor tensor,
                       model_.FindConstant(id)->tensor().Permute({1, 0}));
      known->second = Derive(id, std::move(tensor));
    }
    return known->second;
  }

  absl::StatusOr<ValueId> Flattened(ValueId id) {
    const LazyTensor& bias = model_.FindConstant(id)->tensor();
    if (bias.rank() == 1) return id;
    ASSIGN_OR_RETURN(LazyTensor tensor, bias.Reshape({bias.shape().back()}));
    return Derive(id, std::move(tensor));
  }

  void MakeLinear(Node& node, std::vector<ValueId> inputs) {
    changes_.Add(absl::StrCat(Describe(model_, node), " is Linear"));
    node.op_type = "Linear";
    node.schema = nullptr;
    node.inputs = std::move(inputs);
    node.attributes.clear();
  }

  absl::Status FuseGemm(Node& node) {
    const Constant* weight = FindMatrix(node.inputs[1]);
    if (weight == nullptr || node.Int("transA") != 0 ||
        node.Float("alpha") != 1) {
      return absl::OkStatus();
    }
    const bool transposed = node.Int("transB") != 0;
    std::vector<ValueId> inputs = {node.inputs[0], node.inputs[1]};
    if (const ValueId bias = node.input(2); bias != kAbsent) {
      const int64_t columns = weight->shape()[transposed ? 0 : 1];
      if (node.Float("beta") != 1 ||
          !IsBias(bias, weight->dtype(), columns, 2)) {
        return absl::OkStatus();
      }
      ASSIGN_OR_RETURN(inputs.emplace_back(), Flattened(bias));
    }
    if (transposed) {
      ASSIGN_OR_RETURN(inputs[1], Transposed(inputs[1]));
    }
    MakeLinear(node, std::move(inputs));
    return absl::OkStatus();
  }

  // Leaves `add` without outputs if `linear` takes over its work.
  absl::Status Absorb(Node& add, ValueId addend, Node& linear) {
    const ValueId product = linear.outputs[0];
    const Constant& weight = *model_.FindConstant(linear.inputs[1]);
    if (uses_[product] != 1 ||
        !IsBias(addend, weight.dtype(), weight.shape()[1],
                model_.TypeOf(product).rank())) {
      return absl::OkStatus();
    }
    changes_.Add(absl::StrCat(Describe(model_, add), " is a Linear's bias"));
    ASSIGN_OR_RETURN(linear.inputs.emplace_back(), Flattened(addend));
    linear.outputs = std::exchange(add.outputs, {});
    return absl::OkStatus();
  }

  Model& model_;
  Notes& changes_;
  const std::vector<int> uses_;
  absl::flat_hash_map<ValueId, ValueId> transposed_;
};

}  // namespace

absl::Status FuseLinear(Job& job, Notes& changes) {
  LinearFuser fuser(job.model, changes);
  for (const GraphId id : GraphsWithin(job.model)) {
    RETURN_IF_ERROR(fuser.Fuse(job.model.graph(id)));
  }
  return absl::OkStatus();
}

}  // namespace loadstone::graph
