#ifndef LOADSTONE_CORE_TENSOR_DESCEND_H_
#define LOADSTONE_CORE_TENSOR_DESCEND_H_

#include "absl/functional/function_ref.h"
#include "core/tensor/box.h"
#include "core/tensor/recipe.h"

namespace loadstone {

// Moves a read one level down a recipe. `box` reads from the elements that a
// node makes; afterwards it reads the same values from the source that is
// returned. Nothing is copied, so any chain of slices, transposes and joins
// ends as boxes that read straight from the file.
//
// Not every box has such a form: one may cross from one part of a join to the
// next, or end in the middle of a selection's row. It is then cut down until it
// has one, and each piece cut off goes to `set_aside`, still reading from the
// node, for the caller to descend later.
//
// For example, the transpose of a stored 2x3 matrix has the stored elements 0
// 3, 1 4, 2 5. Reading its first five is the box {5, 1, 1}, and no strides give
// 0 3 1 4 2. So the fifth is set aside, and the two whole rows become {2, 1,
// 2}, {2, 3, 1}, which reads 0 3 1 4 from the stored matrix.
//
// No element is ever added or repeated, so the work stays proportional to the
// elements times the recipe's depth.
const RecipePtr& Descend(const Recipe::Strided& strided, Box& box,
                         absl::FunctionRef<void(Box)> set_aside);
const RecipePtr& Descend(const Recipe::Join& join, Box& box,
                         absl::FunctionRef<void(Box)> set_aside);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_DESCEND_H_
