#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_READER_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_READER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/formats/common/config_builder.h"
#include "core/formats/common/read_options.h"
#include "core/io/byte_file.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// Whether a file that starts with `head` is a zip or tar archive, torch's
// legacy stream or a pickle.
bool LooksLikePytorch(absl::string_view head);

// Both apply the top-level key; docs/formats.md has the rules for names. They
// add to `pickle_work`, so that one limit can hold for all the shards of a
// model.
absl::StatusOr<Checkpoint> ReadPytorch(const FilePtr& file,
                                       const ReadOptions& options,
                                       uint64_t& pickle_work,
                                       const Context& context);
absl::StatusOr<Config> ReadPytorchConfig(const FilePtr& file,
                                         const ReadOptions& options,
                                         uint64_t& pickle_work,
                                         const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_READER_H_
