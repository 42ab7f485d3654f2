#ifndef LOADSTONE_CORE_FORMATS_NUMPY_FILES_H_
#define LOADSTONE_CORE_FORMATS_NUMPY_FILES_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/formats/common/config_builder.h"
#include "core/formats/common/read_options.h"
#include "core/io/byte_file.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// What numpy.save writes: one array, or the pickle of an object such as a dict
// of arrays. Both apply the top-level key, and add to `pickle_work`.
absl::StatusOr<Checkpoint> ReadNpy(const FilePtr& file,
                                   const ReadOptions& options,
                                   uint64_t& pickle_work,
                                   const Context& context);
absl::StatusOr<Config> ReadNpyConfig(const FilePtr& file,
                                     const ReadOptions& options,
                                     uint64_t& pickle_work,
                                     const Context& context);

// What numpy.savez writes: a zip archive of such files. Names are flat.
absl::StatusOr<Checkpoint> ReadNpz(const FilePtr& file,
                                   const ReadOptions& options,
                                   uint64_t& pickle_work,
                                   const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_NUMPY_FILES_H_
