#ifndef LOADSTONE_CORE_TENSOR_DESCEND_H_
#define LOADSTONE_CORE_TENSOR_DESCEND_H_

#include "absl/functional/function_ref.h"
#include "core/tensor/box.h"
#include "core/tensor/recipe.h"

namespace loadstone {

// Restates `box`, which reads from a node, as a box that reads the same
// elements from one of the node's sources, and returns that source.
//
// A box that crosses from one part of a join to another, or steps unevenly over
// a selection's rows, has no such form. It is then cut down until it has, and
// each piece cut off goes to `set_aside`, still reading from the node. No
// element is ever added or repeated, so work stays proportional to elements
// times depth.
const RecipePtr& Descend(const Recipe::Strided& strided, Box& box,
                         absl::FunctionRef<void(Box)> set_aside);
const RecipePtr& Descend(const Recipe::Join& join, Box& box,
                         absl::FunctionRef<void(Box)> set_aside);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_DESCEND_H_
