#ifndef LOADSTONE_CORE_FORMATS_SAFETENSORS_READER_H_
#define LOADSTONE_CORE_FORMATS_SAFETENSORS_READER_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// `head` is a file's first bytes.
bool LooksLikeSafetensors(absl::string_view head);

// As strict as the safetensors library: the tensors must cover the data
// exactly. A tensor of an unknown type is listed as unsupported.
absl::StatusOr<Checkpoint> ReadSafetensors(const FilePtr& file,
                                           const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_SAFETENSORS_READER_H_
