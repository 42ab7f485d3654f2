#ifndef LOADSTONE_CORE_GRAPH_INFER_FACTS_ELEMENTS_H_
#define LOADSTONE_CORE_GRAPH_INFER_FACTS_ELEMENTS_H_

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/graph/infer/facts/expr.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::graph::ops {

// One element of a tensor: `real` for a float type, `integer` for an integer
// type or bool. Either may be unknown.
struct Element {
  Expr integer;
  std::optional<double> real;
};

// A small tensor's elements in row-major order.
using Elements = std::vector<Element>;
using ElementsPtr = std::shared_ptr<const Elements>;

// Whether Element can stand for `dtype`: bool, integers of whole bytes, and
// floats of 16 bits or more.
bool IsComputable(DataType dtype);
// The same, without the floats.
bool IsIntegral(DataType dtype);

// `element` as `dtype` holds it. Unknown if it does not fit, and if it is NaN,
// whose bits depend on the machine.
Element Narrow(Element element, DataType dtype);

// `tensor` is small and of a computable type.
absl::StatusOr<Elements> Decode(const LazyTensor& tensor,
                                const Context& context);

// Whether each element is a number.
bool IsComplete(const Elements& elements);

// `elements` are complete, narrowed, and as many as `shape` has.
absl::StatusOr<LazyTensor> Encode(const Elements& elements, DataType dtype,
                                  Shape shape, const Context& context);

// `tensor`, which is small, with its bytes in memory.
absl::StatusOr<LazyTensor> Materialize(const LazyTensor& tensor,
                                       const Context& context);

}  // namespace loadstone::graph::ops

#endif  // LOADSTONE_CORE_GRAPH_INFER_FACTS_ELEMENTS_H_
