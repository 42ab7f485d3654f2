#ifndef LOADSTONE_CORE_VIEW_TREE_H_
#define LOADSTONE_CORE_VIEW_TREE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/tensor/named_tensor.h"
#include "core/view/view.h"
#include "loadstone/v1/tree.pb.h"

namespace loadstone {

// A view's dotted names as nested maps and lists. Nodes are computed on demand,
// so memory follows the number of tensors, however deep their names.
// Thread-safe. `view` must outlive it.
class Tree {
 public:
  explicit Tree(const ResolvedView& view);

  // At least 1: the root is always there.
  uint64_t node_count() const { return totals_.back().nodes; }
  // Nodes are numbered depth first, the root being 0.
  v1::TreeNode Node(uint64_t number) const;

 private:
  struct Totals {
    uint64_t nodes;
    uint64_t parameters;
  };

  const ResolvedView& view_;
  // Depth first.
  std::vector<const NamedTensor*> leaves_;
  // Running totals before each leaf's own nodes; the last entry covers the
  // tree.
  std::vector<Totals> totals_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_VIEW_TREE_H_
