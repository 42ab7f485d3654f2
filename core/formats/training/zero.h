#ifndef LOADSTONE_CORE_FORMATS_TRAINING_ZERO_H_
#define LOADSTONE_CORE_FORMATS_TRAINING_ZERO_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/formats/common/read_options.h"
#include "core/io/folder.h"
#include "core/tensor/named_tensor.h"

// The folders that DeepSpeed writes under ZeRO stages 1 to 3. Each rank's
// optimizer file has a share of the F32 master weights, and a model file says
// which parameters these are.
namespace loadstone {

// If a folder with these files is such a checkpoint, the name of the first
// model file.
std::optional<std::string> FindZeroCheckpoint(
    absl::Span<const std::string> names);

// The state dict that DeepSpeed's zero_to_fp32.py gives for the folder at
// `path`. Names are flat. Adds to `pickle_work`.
absl::StatusOr<Checkpoint> ReadZeroCheckpoint(const Folder& folder,
                                              const std::string& path,
                                              const ReadOptions& options,
                                              uint64_t& pickle_work,
                                              const Context& context);

// Warns if `checkpoint` has the empty tensors that stand for the parameters of
// a model under stage 3, whoever saved them.
void WarnOfPlaceholders(Checkpoint& checkpoint);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_TRAINING_ZERO_H_
