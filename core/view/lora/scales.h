#ifndef LOADSTONE_CORE_VIEW_LORA_SCALES_H_
#define LOADSTONE_CORE_VIEW_LORA_SCALES_H_

#include <vector>

#include "absl/status/status.h"
#include "core/view/lora/adapter.h"
#include "core/view/lora/targets.h"
#include "core/view/workspace.h"

namespace loadstone::view::lora {

// Gives each of the network's targets the scale that the adapter asks for: by
// its config or, without one, by the module's alpha.
absl::Status SetScales(const Network& network, std::vector<Target>& targets,
                       Workspace& workspace);

}  // namespace loadstone::view::lora

#endif  // LOADSTONE_CORE_VIEW_LORA_SCALES_H_
