#ifndef LOADSTONE_CORE_FORMATS_TRAINING_DISTRIBUTED_H_
#define LOADSTONE_CORE_FORMATS_TRAINING_DISTRIBUTED_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/formats/common/config_builder.h"
#include "core/formats/common/read_options.h"
#include "core/io/folder.h"
#include "core/tensor/named_tensor.h"

// The folders that torch.distributed.checkpoint writes. The file `.metadata`
// says which chunks each tensor has, and where in the `.distcp` files they lie.
namespace loadstone {

// `head` is a file's first bytes.
bool LooksLikeDistributedIndex(absl::string_view head);

// `index` is the `.metadata` at `path`. Names are flat. Both add to
// `pickle_work`.
absl::StatusOr<Checkpoint> ReadDistributedCheckpoint(
    const Folder& folder, const std::string& path, const FilePtr& index,
    const ReadOptions& options, uint64_t& pickle_work, const Context& context);
// The entries that are no tensors, by their dotted names.
absl::StatusOr<Config> ReadDistributedConfig(const Folder& folder,
                                             const std::string& path,
                                             const FilePtr& index,
                                             absl::string_view top_level_key,
                                             uint64_t& pickle_work,
                                             const Context& context);

// Warns if `checkpoint`, from a file of this name, is what one rank saved as
// safetensors. Its slices have the names of the whole tensors.
void WarnOfRankSlices(absl::string_view file_name, Checkpoint& checkpoint);

// Warns if `checkpoint`, from a file whose name says nothing, may be a
// `.distcp` file of one chunk. `head` is the file's first bytes.
void WarnOfLoneChunk(absl::string_view head, Checkpoint& checkpoint);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_TRAINING_DISTRIBUTED_H_
