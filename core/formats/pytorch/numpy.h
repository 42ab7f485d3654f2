#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_NUMPY_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_NUMPY_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/formats/pickle/heap.h"
#include "core/formats/pickle/value.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::pytorch {

// Whether `object` is a NumPy or JAX array that may be a weight, servable or
// not. Scalars, and arrays of objects, text or times, are not.
bool IsNumpyArray(const pickle::Object& object);
// The size of such an array's data.
uint64_t NumpyArrayBytes(const pickle::Object& array);

// The elements of a pickled NumPy array or scalar. Fails, and reads nothing,
// for any other value and for elements that are no numbers.
absl::StatusOr<LazyTensor> NumpyTensor(pickle::Value value, pickle::Heap& heap);
absl::StatusOr<LazyTensor> NumpyTensor(const pickle::Object& object,
                                       pickle::Heap& heap);

// If `object` is an array of Python objects with one axis, makes it a list of
// them. With no axis, as numpy.save wraps a dict, it becomes its one element.
absl::Status UnwrapObjectArray(pickle::Object& object, pickle::Heap& heap);

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_NUMPY_H_
