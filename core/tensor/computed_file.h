#ifndef LOADSTONE_CORE_TENSOR_COMPUTED_FILE_H_
#define LOADSTONE_CORE_TENSOR_COMPUTED_FILE_H_

#include <memory>

#include "core/io/byte_file.h"
#include "core/tensor/computation.h"

namespace loadstone {

// A computation's result as a file, so that fills gather from it as they do
// from stored elements. Reads must be of whole elements. Ranges that lie below
// each other in the matrix are computed together, as tiles.
FilePtr MakeComputedFile(std::shared_ptr<const Computation> computation);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_COMPUTED_FILE_H_
