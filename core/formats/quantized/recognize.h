#ifndef LOADSTONE_CORE_FORMATS_QUANTIZED_RECOGNIZE_H_
#define LOADSTONE_CORE_FORMATS_QUANTIZED_RECOGNIZE_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/io/folder.h"
#include "core/tensor/named_tensor.h"

namespace loadstone::quantized {

// Gives an encoding to each tensor of codes in `checkpoint` that has none. If
// any tensor may hold codes, this opens the config in the subfolder `path` of
// `folder`, which may be null.
//
// A weight that cannot be decoded, for a fault of the config or of its tensors,
// gets an encoding with a refusal. Only a failure to read is an error.
absl::Status RecognizeEncodings(Checkpoint& checkpoint, const Folder* folder,
                                absl::string_view path, const Context& context);

}  // namespace loadstone::quantized

#endif  // LOADSTONE_CORE_FORMATS_QUANTIZED_RECOGNIZE_H_
