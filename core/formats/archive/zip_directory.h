#ifndef LOADSTONE_CORE_FORMATS_ARCHIVE_ZIP_DIRECTORY_H_
#define LOADSTONE_CORE_FORMATS_ARCHIVE_ZIP_DIRECTORY_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/formats/archive/zip_entry.h"
#include "core/io/byte_file.h"

namespace loadstone {

// `head` is a file's first bytes.
bool LooksLikeZip(absl::string_view head);

// An archive's entries in the order of their data, from two or three reads at
// its end. They are proven not to overlap, and to inflate within the limit.
absl::StatusOr<std::vector<ZipEntry>> ReadZipDirectory(const ByteFile& archive,
                                                       const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_ARCHIVE_ZIP_DIRECTORY_H_
