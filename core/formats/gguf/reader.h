#ifndef LOADSTONE_CORE_FORMATS_GGUF_READER_H_
#define LOADSTONE_CORE_FORMATS_GGUF_READER_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/formats/common/config_builder.h"
#include "core/io/byte_file.h"
#include "core/io/folder.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

bool LooksLikeGguf(absl::string_view head);

// Reads `file`, which lies at `path` in `folder`. If it is any part of a split
// model, the result is the whole model.
absl::StatusOr<Checkpoint> ReadGguf(const Folder& folder,
                                    const std::string& path,
                                    const FilePtr& file,
                                    const Context& context);

// Its metadata, with their types and arrays.
absl::StatusOr<Config> ReadGgufConfig(const Folder& folder,
                                      const std::string& path,
                                      const FilePtr& file,
                                      absl::string_view top_level_key,
                                      const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_GGUF_READER_H_
