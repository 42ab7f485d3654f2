#include "core/view/tree.h"

#include <algorithm>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/view/segments.h"

namespace loadstone {
namespace {

size_t SegmentCount(absl::string_view name) {
  return absl::c_count(name, '.') + 1;
}

// Whether `name` is `path` or lies below it.
bool IsWithin(absl::string_view name, absl::string_view path) {
  return absl::StartsWith(name, path) &&
         (name.size() == path.size() || name[path.size()] == '.');
}

// A branch is a list if all its children are indices. Indices sort first among
// siblings, so it is enough to look at the last child.
v1::TreeNode::Kind BranchKind(absl::string_view last_name, size_t depth) {
  return ParsePlainIndex(Segments(last_name)[depth]).has_value()
             ? v1::TreeNode::KIND_LIST
             : v1::TreeNode::KIND_MAP;
}

}  // namespace

// Numbers the nodes without storing them. In depth-first order, each leaf adds
// one node for each segment that it does not share with the leaf before: after
// "a.b.c", the leaf "a.d.e" adds "a.d" and "a.d.e". It adds at least one,
// because a name sorts before those that extend it.
Tree::Tree(const ResolvedView& view) : view_(view) {
  for (const auto& list : {view.tensors(), view.unsupported()}) {
    for (const NamedTensor& tensor : list) leaves_.push_back(&tensor);
  }
  absl::c_sort(leaves_, [](const NamedTensor* a, const NamedTensor* b) {
    return DepthFirstLess(a->name, b->name, ParsePlainIndex);
  });
  Totals totals{.nodes = 1, .parameters = 0};
  totals_.reserve(leaves_.size() + 1);
  totals_.push_back(totals);
  const NamedTensor* previous = nullptr;
  for (const NamedTensor* leaf : leaves_) {
    totals.nodes += SegmentCount(leaf->name);
    if (previous) totals.nodes -= CommonSegments(previous->name, leaf->name);
    if (leaf->tensor) totals.parameters += leaf->tensor->element_count();
    totals_.push_back(totals);
    previous = leaf;
  }
}

v1::TreeNode Tree::Node(uint64_t number) const {
  v1::TreeNode node;
  node.set_kind(v1::TreeNode::KIND_MAP);
  if (number == 0) {
    if (!leaves_.empty()) node.set_kind(BranchKind(leaves_.back()->name, 0));
    node.set_tensor_count(leaves_.size());
    node.set_parameter_count(totals_.back().parameters);
    return node;
  }

  const auto after = absl::c_partition_point(
      totals_, [&](const Totals& totals) { return totals.nodes <= number; });
  const size_t first = after - totals_.begin() - 1;
  const NamedTensor& leaf = *leaves_[first];
  absl::string_view path = leaf.name;
  for (uint64_t i = number + 1; i < after->nodes; ++i) path = ModuleOf(path);
  const size_t end =
      std::partition_point(leaves_.begin() + first, leaves_.end(),
                           [&](const NamedTensor* other) {
                             return IsWithin(other->name, path);
                           }) -
      leaves_.begin();

  node.set_key(std::string(LastSegment(path)));
  node.set_depth(SegmentCount(path));
  node.set_tensor_count(end - first);
  node.set_parameter_count(totals_[end].parameters - totals_[first].parameters);
  const std::string& last_name = leaves_[end - 1]->name;
  node.set_kind(last_name.size() == path.size()
                    ? v1::TreeNode::KIND_TENSOR
                    : BranchKind(last_name, node.depth()));
  if (leaf.name.size() != path.size()) return node;
  if (leaf.tensor.has_value()) {
    view_.Describe(&leaf - view_.tensors().data(), *node.mutable_tensor());
  } else {
    node.set_unsupported_reason(leaf.unsupported_reason);
  }
  return node;
}

}  // namespace loadstone
