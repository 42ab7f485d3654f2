#ifndef LOADSTONE_CORE_FOLDER_WEIGHT_FILES_H_
#define LOADSTONE_CORE_FOLDER_WEIGHT_FILES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/folder/model_folder.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// The name, without ".safetensors", under which a model's library looks for the
// weights that were read from the file `entry_name`. `config` is the text of
// the config.json beside it, or empty.
std::string WeightsStem(absl::string_view entry_name, absl::string_view config);

struct WeightLayout {
  // The files' folder and stem, such as "unet/diffusion_pytorch_model".
  std::string stem;
  // The text of the config.json beside them, or empty.
  absl::string_view config;
  // Of a shard's tensors together. A larger tensor gets a shard of its own.
  uint64_t max_shard_bytes = 0;
  // Differs whenever the tensors or the metadata do.
  std::string version;
};

// Lays out `tensors` as one safetensors file or, if they do not fit one shard,
// as shards and their index. Fails as WriteSafetensors() does.
absl::StatusOr<std::vector<FolderFile>> MakeWeightFiles(
    absl::Span<const NamedTensor> tensors,
    std::map<std::string, std::string> metadata, const WeightLayout& layout);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FOLDER_WEIGHT_FILES_H_
