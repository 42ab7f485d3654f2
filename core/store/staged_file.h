#ifndef LOADSTONE_CORE_STORE_STAGED_FILE_H_
#define LOADSTONE_CORE_STORE_STAGED_FILE_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "core/io/descriptor.h"

namespace loadstone {

// A local file on its way into the store. Whoever made it unlinks it.
struct StagedFile {
  std::string path;
  Descriptor descriptor;
  uint64_t size = 0;
};

// A new, empty file in `folder`.
absl::StatusOr<StagedFile> CreateStagedFile(const std::string& folder);

// Makes `folder`, or removes the staged files that an earlier run left there:
// they were never synced, so nothing says that their bytes are right.
absl::Status ResetStagingFolder(const std::string& folder);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_STAGED_FILE_H_
