#ifndef LOADSTONE_CORE_FORMATS_COMMON_OPEN_SHARDS_H_
#define LOADSTONE_CORE_FORMATS_COMMON_OPEN_SHARDS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/io/folder.h"

namespace loadstone {

// Opens, as OpenSibling() does, the files that the one at `index_path` names.
// FILE_MISSING: the message lists all that are not there, and calls that file
// `index`.
absl::StatusOr<std::vector<FilePtr>> OpenShards(
    const Folder& folder, const std::string& index_path,
    absl::Span<const std::string> names, const Context& context,
    absl::string_view index = "the index");

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_OPEN_SHARDS_H_
