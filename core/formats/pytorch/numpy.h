#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_NUMPY_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_NUMPY_H_

#include "absl/status/statusor.h"
#include "core/formats/pickle/heap.h"
#include "core/formats/pickle/value.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::pytorch {

// The elements of a pickled NumPy array or scalar. Fails, and reads nothing,
// for any other value and for elements that are no numbers.
absl::StatusOr<LazyTensor> NumpyTensor(pickle::Value value, pickle::Heap& heap);

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_NUMPY_H_
