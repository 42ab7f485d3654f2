#ifndef LOADSTONE_CORE_FORMATS_COMMON_FOREIGN_FILES_H_
#define LOADSTONE_CORE_FORMATS_COMMON_FOREIGN_FILES_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace loadstone {

// Both take a file's first bytes.

// The error for a file that is known to be something else than a model that can
// be read, such as a web page or HDF5. OK for all others.
absl::Status CheckNotForeign(absl::string_view head);

// The error for a file that nothing recognises.
absl::Status UnknownFormat(absl::string_view head);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_FOREIGN_FILES_H_
