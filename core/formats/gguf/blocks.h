#ifndef LOADSTONE_CORE_FORMATS_GGUF_BLOCKS_H_
#define LOADSTONE_CORE_FORMATS_GGUF_BLOCKS_H_

#include <string>

#include "absl/status/statusor.h"
#include "core/formats/gguf/tensor_types.h"
#include "core/tensor/encoding.h"
#include "core/tensor/lazy_tensor.h"

// Tensors of a block type. Each is stored as bytes, in the weight's shape but
// for the last axis, which holds a row's blocks.
namespace loadstone::gguf {

// The blocks of a big-endian file as a little-endian one has them. The type has
// `words`.
absl::StatusOr<LazyTensor> SwapBlocks(const TensorType& type,
                                      const LazyTensor& blocks);

// The encoding of the tensor `name`, whose weight has `shape`. A caller may add
// one part of factors: each then multiplies an equal share of the rows.
Encoding BlockEncoding(const TensorType& type, std::string name,
                       LazyTensor blocks, Shape shape);

}  // namespace loadstone::gguf

#endif  // LOADSTONE_CORE_FORMATS_GGUF_BLOCKS_H_
