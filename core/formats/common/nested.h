#ifndef LOADSTONE_CORE_FORMATS_COMMON_NESTED_H_
#define LOADSTONE_CORE_FORMATS_COMMON_NESTED_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/formats/common/checks.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// Adds `inner`, which is a file of its own that `outer` keeps under `key`. Its
// tensors get the key as a prefix or, if there is a lone one, as its name.
absl::Status AddNested(absl::string_view key, Checkpoint inner,
                       TensorTally& tally, Checkpoint& outer);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_NESTED_H_
