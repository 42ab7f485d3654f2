#ifndef LOADSTONE_CORE_VIEW_LORA_UNET_NAMES_H_
#define LOADSTONE_CORE_VIEW_LORA_UNET_NAMES_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace loadstone::view::lora {

// What Stable Diffusion's original code calls the layer that diffusers' UNet
// calls `layer`, such as "input_blocks.1.1.proj_in". kohya's files for SDXL use
// those names. Empty for any other layer; an upsampler has two, since its place
// depends on whether its block has attention.
std::vector<std::string> OriginalUnetNames(absl::string_view layer,
                                           int layers_per_block);

}  // namespace loadstone::view::lora

#endif  // LOADSTONE_CORE_VIEW_LORA_UNET_NAMES_H_
