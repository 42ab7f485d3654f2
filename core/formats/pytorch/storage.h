#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_STORAGE_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_STORAGE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/formats/common/file_range.h"
#include "core/formats/pickle/value.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::pytorch {

// Says that one tensor cannot be served, while the rest of the file can.
template <typename... Parts>
absl::Status Unservable(const Parts&... cause) {
  return Error(reason::kTensorUnsupported, absl::StrCat(cause...));
}

// One of torch's dtypes.
struct ElementType {
  absl::string_view name;
  // Empty if it is saved in an untyped storage.
  absl::string_view storage_class;
  int bytes;
  // Unspecified if it cannot be served.
  DataType dtype;
};

// From a global such as torch.float16 or torch.cuda.HalfStorage; null if
// unknown.
const ElementType* FindDtype(pickle::Value global);
const ElementType* FindStorageType(absl::string_view class_name);

// A torch storage: the bytes of which tensors are strided views.
struct Storage {
  FileRange bytes;
  const ElementType* type;
  bool big_endian = false;
};

// `count` elements from `offset` on.
absl::StatusOr<Storage> SliceStorage(Storage storage, pickle::Value offset,
                                     pickle::Value count);

// How a pickle refers to a storage: ("storage", class, key, device, count), and
// in the legacy stream a view or None after that.
struct StorageId {
  std::string key;
  const ElementType* type;
  uint64_t size_bytes;
  // (key, offset, count) for a part of the storage, or None.
  pickle::Value view;
};

// TENSOR_UNSUPPORTED: the storage's class is unknown.
absl::StatusOr<StorageId> ParseStorageId(pickle::Value id);

// A storage's key, which may have been pickled as text or as a number.
absl::StatusOr<std::string> StorageKey(pickle::Value key);

// A tensor's place in its storage, in elements.
struct StorageRegion {
  int64_t offset = 0;
  Shape shape;
  std::vector<int64_t> strides;
};

// Proves that the region lies within the storage.
// TENSOR_UNSUPPORTED: its type cannot be served.
absl::StatusOr<LazyTensor> MakeTensor(const Storage& storage,
                                      StorageRegion region,
                                      const Limits& limits);

// A tuple of integers that has at most the greatest rank.
absl::StatusOr<std::vector<int64_t>> ParseExtents(pickle::Value tuple,
                                                  const Limits& limits);

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_STORAGE_H_
