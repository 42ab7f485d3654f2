#ifndef LOADSTONE_CORE_FORMATS_ARCHIVE_TAR_DIRECTORY_H_
#define LOADSTONE_CORE_FORMATS_ARCHIVE_TAR_DIRECTORY_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/formats/common/file_range.h"
#include "core/io/byte_file.h"

namespace loadstone {

// `head` is a file's first bytes.
bool LooksLikeTar(absl::string_view head);

// Where an uncompressed archive's plain files lie, by name. Reads headers only.
absl::StatusOr<std::map<std::string, FileRange>> ReadTarDirectory(
    const FilePtr& file, const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_ARCHIVE_TAR_DIRECTORY_H_
