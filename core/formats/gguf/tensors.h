#ifndef LOADSTONE_CORE_FORMATS_GGUF_TENSORS_H_
#define LOADSTONE_CORE_FORMATS_GGUF_TENSORS_H_

#include "absl/status/status.h"
#include "core/formats/gguf/header.h"
#include "core/io/byte_file.h"
#include "core/tensor/named_tensor.h"

namespace loadstone::gguf {

// Proves the header's tensors against `file`, and adds them to `checkpoint`.
absl::Status AddTensors(const Header& header, const FilePtr& file,
                        Checkpoint& checkpoint);

// Makes the tensor `X.scale` a part of the encoding of an NVFP4 `X.weight`. The
// two may lie in different files, so this follows the last AddTensors().
void AttachScales(Checkpoint& checkpoint);

}  // namespace loadstone::gguf

#endif  // LOADSTONE_CORE_FORMATS_GGUF_TENSORS_H_
