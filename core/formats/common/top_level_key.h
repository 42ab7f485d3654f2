#ifndef LOADSTONE_CORE_FORMATS_COMMON_TOP_LEVEL_KEY_H_
#define LOADSTONE_CORE_FORMATS_COMMON_TOP_LEVEL_KEY_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// The name of a tensor that is a whole file, or all that a key holds.
inline constexpr char kLoneTensorName[] = "tensor";

// What follows "`key`." in `name`, if it starts so.
std::optional<absl::string_view> NameUnder(absl::string_view key,
                                           absl::string_view name);

// KEY_NOT_FOUND, listing the distinct `keys` that there are.
absl::Status KeyNotFound(absl::string_view key, std::vector<std::string> keys);

// Applies a top-level key to flat names: keeps the tensors under "`key`." and
// drops that prefix or, if there are none, keeps the tensor called `key`. An
// empty key keeps everything.
absl::Status KeepUnderKey(absl::string_view key, Checkpoint& checkpoint);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_TOP_LEVEL_KEY_H_
