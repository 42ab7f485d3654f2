#ifndef LOADSTONE_CORE_FORMATS_GGUF_TENSOR_TYPES_H_
#define LOADSTONE_CORE_FORMATS_GGUF_TENSOR_TYPES_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "core/tensor/data_type.h"

namespace loadstone::gguf {

// One of ggml's tensor types.
struct TensorType {
  // The bytes of a block that are 16-bit numbers, which a big-endian file
  // swaps.
  struct Words {
    int offset = 0;
    int count = 0;
  };

  bool has_blocks() const { return block_elements > 1; }

  uint32_t id;
  absl::string_view name;
  int64_t block_elements;
  int64_t block_bytes;
  // Of the stored tensor.
  DataType dtype = DATA_TYPE_U8;
  // Unset for a block type that no tool writes as big-endian.
  std::optional<Words> words;
  // Whether its elements are codes for which there is no Codec.
  bool undecoded = false;
  // Whether ggml's forks or older releases give the id to blocks of another
  // size.
  bool contested = false;
};

// Null if the id is retired or unknown.
const TensorType* FindTensorType(uint32_t id);

}  // namespace loadstone::gguf

#endif  // LOADSTONE_CORE_FORMATS_GGUF_TENSOR_TYPES_H_
