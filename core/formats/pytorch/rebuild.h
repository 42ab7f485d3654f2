#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_REBUILD_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_REBUILD_H_

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/formats/pickle/heap.h"
#include "core/formats/pickle/value.h"
#include "core/formats/pytorch/container.h"
#include "core/formats/pytorch/storage.h"
#include "core/tensor/encoding.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::pytorch {

// Whether torch would load `object` as a tensor, servable or not.
bool IsTensor(const pickle::Object& object, const Container& container);
// The same, but only for a tensor that the pickle makes by a call.
bool IsTensorCall(const pickle::Object& object);

// The Python attributes that were set on a tensor, or None.
pickle::Value TensorAttributes(const pickle::Object& tensor);

// A call of this with (tensors, axis) is a tensor too. A lazy stack of
// TensorDicts is unwrapped into such calls.
inline constexpr absl::string_view kStackFunction = "torch.stack";

// Does with recorded calls what torch's `_rebuild_*` functions do.
class TensorRebuilder {
 public:
  TensorRebuilder(Container& container, pickle::Heap& heap)
      : container_(container), heap_(heap) {}

  // Takes a NumPy array too.
  // TENSOR_UNSUPPORTED: the message says why it cannot be served. Any other
  // error is a fault of the file.
  absl::StatusOr<LazyTensor> Rebuild(const pickle::Object& tensor);
  // For a tensor that Rebuild() cannot serve. Nothing unless it is quantised.
  absl::StatusOr<std::optional<Encoding>> RebuildQuantized(
      const pickle::Object& tensor);

 private:
  absl::StatusOr<LazyTensor> FromObject(const pickle::Object* object,
                                        uint64_t depth);
  absl::StatusOr<LazyTensor> FromCall(absl::string_view global,
                                      pickle::Value arguments, uint64_t depth);
  absl::StatusOr<LazyTensor> Stack(pickle::Value parts, pickle::Value axis,
                                   uint64_t depth);
  // `arguments` starts with storage, offset, shape and strides. `dtype` is None
  // for the storage's own, and `flags` is None or a dict.
  absl::StatusOr<LazyTensor> FromStorage(pickle::Value arguments,
                                         pickle::Value dtype,
                                         pickle::Value flags);
  absl::StatusOr<LazyTensor> InStorage(const Storage& storage,
                                       pickle::Value arguments);
  absl::StatusOr<Storage> FindStorage(pickle::Value reference);

  Container& container_;
  pickle::Heap& heap_;
  absl::flat_hash_map<const pickle::Object*, Storage> inline_storages_;
  // So that an array with two names is one tensor.
  absl::flat_hash_map<const pickle::Object*, LazyTensor> arrays_;
};

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_REBUILD_H_
