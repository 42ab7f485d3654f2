#ifndef LOADSTONE_CORE_GRAPH_PASSES_REWRITE_H_
#define LOADSTONE_CORE_GRAPH_PASSES_REWRITE_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/graph/ir/ir.h"

namespace loadstone::graph {

// One node that is being rewritten for a newer opset, with the nodes to put
// before and after it.
class Rewrite {
 public:
  // `uses` is CountUses(model).
  Rewrite(Model& model, const std::vector<int>& uses, const Context& context,
          Node& node)
      : model(model), context(context), node(node), uses_(uses) {}

  // Adds a current node with one output, which it returns.
  ValueId Before(absl::string_view op_type, std::vector<ValueId> inputs,
                 std::vector<Attribute> attributes = {});
  // Adds a current node that takes over output `slot`. Its inputs are what the
  // node now writes there, and `more`.
  void After(size_t slot, absl::string_view op_type, std::vector<ValueId> more);

  ValueId Ints(absl::Span<const int64_t> values) {
    return model.AddConstant(Constant::Ints(values));
  }
  // A scalar of the element type of `like`.
  ValueId ScalarLike(float value, ValueId like);

  void SetInput(size_t slot, ValueId id);
  // Makes input `slot` of an attribute that is a list of integers. An empty
  // list counts as none unless `required`.
  void MoveInts(absl::string_view attribute, size_t slot,
                bool required = false);

  const Type& InputType(size_t slot) const {
    return model.TypeOf(node.input(slot));
  }
  bool IsOutputUsed(size_t slot) const;

  // Says why the node must stay as it is. Call it before changing anything.
  void Refuse(std::string why) { refusal = std::move(why); }

  Model& model;
  const Context& context;
  Node& node;
  std::vector<Node> before;
  std::vector<Node> after;
  std::string refusal;

 private:
  Node MakeNode(absl::string_view op_type, std::vector<ValueId> inputs,
                ValueId output) const;

  const std::vector<int>& uses_;
};

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_PASSES_REWRITE_H_
