#ifndef LOADSTONE_CORE_GRAPH_INFER_RULES_FOLD_H_
#define LOADSTONE_CORE_GRAPH_INFER_RULES_FOLD_H_

// The ways in which a rule works out the contents of an output whose type and
// shape it has set. Each does nothing unless the shape is static, the inputs
// are known well enough and the budget allows. An output that is wholly known
// becomes a constant; a short one keeps its symbolic elements.

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "core/graph/infer/facts/site.h"

namespace loadstone::graph::ops {

// The shape of an output or input, if it is static and of a sane size, and the
// node has not failed.
std::optional<Shape> StaticShape(const Site& site, const Fact& fact);

// In elements, of a row-major tensor.
std::vector<int64_t> RowMajorStrides(const Shape& shape);

// Element i of output 0 is `compute(i)`.
void FoldEach(Site& site, absl::FunctionRef<Element(int64_t)> compute);

// Each element of output 0 is `compute` of the inputs' broadcast elements.
void FoldElementwise(
    Site& site, absl::FunctionRef<Element(absl::Span<const Element>)> compute);

// The elements at offset + sum(index[i] * strides[i]), for each index into
// `shape` in row-major order.
struct Selection {
  Shape shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;
};

// The selection that broadcasts a tensor of shape `from` to `to`.
Selection BroadcastSelection(const Shape& from, const Shape& to);

// An output holds the elements that `selection`, which lies within input 0,
// picks from it. A weight stays lazy.
void FoldSelection(Site& site, const Selection& selection, size_t output = 0);

// Output 0 holds the elements of input 0 in their order.
void FoldReshape(Site& site);

// Output 0 joins all inputs along `axis`.
void FoldConcat(Site& site, size_t axis);

// Each element of output 0 is the one element of `value`.
void FoldRepeat(Site& site, const LazyTensor& value);

}  // namespace loadstone::graph::ops

#endif  // LOADSTONE_CORE_GRAPH_INFER_RULES_FOLD_H_
