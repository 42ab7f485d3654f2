#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_CONFIG_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_CONFIG_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/formats/common/config_builder.h"
#include "core/formats/pytorch/members.h"

namespace loadstone::pytorch {

// The values other than tensors under a top-level key.
absl::StatusOr<Config> ListValues(MemberTree& tree,
                                  absl::string_view top_level_key);

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_CONFIG_H_
