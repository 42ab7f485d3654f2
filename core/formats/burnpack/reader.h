#ifndef LOADSTONE_CORE_FORMATS_BURNPACK_READER_H_
#define LOADSTONE_CORE_FORMATS_BURNPACK_READER_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// `head` is a file's first bytes.
bool LooksLikeBurnpack(absl::string_view head);

// Reads the layouts of Burn 0.19 and later. Quantized tensors are listed as
// unsupported, and scalars become metadata named "scalars.NAME".
absl::StatusOr<Checkpoint> ReadBurnpack(const FilePtr& file,
                                        const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_BURNPACK_READER_H_
