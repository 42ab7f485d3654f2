#ifndef LOADSTONE_CORE_SOURCES_SERVED_FILE_H_
#define LOADSTONE_CORE_SOURCES_SERVED_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"
#include "core/sources/root_set.h"

namespace loadstone {

// Opens a file that others may change, under the name `path`. A file that was
// written a moment ago is waited for, until a further write would show in its
// timestamps.
//
// FILE_MISSING: a folder. NOT_A_MODEL: a pipe, socket or device.
// MODEL_CHANGED: it is being written.
absl::StatusOr<FilePtr> OpenServedFile(const Location& location,
                                       const std::string& path,
                                       const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_SERVED_FILE_H_
