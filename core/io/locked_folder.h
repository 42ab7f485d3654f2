#ifndef LOADSTONE_CORE_IO_LOCKED_FOLDER_H_
#define LOADSTONE_CORE_IO_LOCKED_FOLDER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/io/descriptor.h"

namespace loadstone {

// Makes the folder if need be, and claims it for this process for as long as
// the result lives. `flag` is the option that named it.
// INVALID_CONFIGURATION: it cannot be written, or another server has it.
absl::StatusOr<Descriptor> LockFolder(const std::string& path,
                                      absl::string_view flag);

// The sorted names in a folder of the server's own; none if it does not exist.
absl::StatusOr<std::vector<std::string>> NamesInFolder(const std::string& path);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_IO_LOCKED_FOLDER_H_
