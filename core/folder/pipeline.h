#ifndef LOADSTONE_CORE_FOLDER_PIPELINE_H_
#define LOADSTONE_CORE_FOLDER_PIPELINE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"

namespace loadstone {

// The files in which a pipeline names its components' subfolders. No other
// subfolder is part of the model, since a root's folder may hold anything.
inline constexpr char kDiffusersIndex[] = "model_index.json";
inline constexpr char kSentenceModules[] = "modules.json";

// The subfolders that `index`, a file of one of those two names, gives. They
// are normalised, distinct, and neither hidden nor empty.
//
// FILE_MALFORMED; INVALID_PATH if one would leave the pipeline's folder.
absl::StatusOr<std::vector<std::string>> ReadComponentFolders(
    const ByteFile& index, const Context& context);

// The text of a config or a pipeline's index, which is refused if it is larger
// than any real one.
absl::StatusOr<std::string> ReadConfigText(const ByteFile& file,
                                           const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FOLDER_PIPELINE_H_
