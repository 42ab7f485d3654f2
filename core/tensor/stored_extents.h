#ifndef LOADSTONE_CORE_TENSOR_STORED_EXTENTS_H_
#define LOADSTONE_CORE_TENSOR_STORED_EXTENTS_H_

#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone {

// Takes some bytes of a file. An error ends the walk.
using ExtentSink = absl::FunctionRef<absl::Status(const FilePtr&, ByteExtent)>;
// The computations whose inputs a walk has given already.
using WalkedComputations = absl::flat_hash_set<const Computation*>;

// Gives `sink` the stored bytes that the tensor's bytes in `part` are made
// from, and reads none of them. Extents may overlap, and they include gaps that
// are too small to be worth skipping in a remote file.
//
// Only a computation knows which inputs an element needs. So all its inputs are
// given, unless it is in `walked`, to which it is added. With a null `walked`
// they are guessed instead: the same stretch of each input as of the result.
absl::Status ForEachStoredExtent(const LazyTensor& tensor, ByteExtent part,
                                 WalkedComputations* walked, ExtentSink sink,
                                 const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_STORED_EXTENTS_H_
