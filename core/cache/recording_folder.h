#ifndef LOADSTONE_CORE_CACHE_RECORDING_FOLDER_H_
#define LOADSTONE_CORE_CACHE_RECORDING_FOLDER_H_

#include <map>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/io/folder.h"

namespace loadstone {

// By path.
using OpenFiles = std::map<std::string, FilePtr>;

// Whether opening each of `files` in `folder` still gives the same version.
absl::StatusOr<bool> AreCurrent(const OpenFiles& files, const Folder& folder,
                                const Context& context);

// Remembers the files opened through it, and opens each only once, so that one
// piece of work sees one version of each. `inner` must outlive it.
class RecordingFolder final : public Folder {
 public:
  explicit RecordingFolder(const Folder& inner) : inner_(inner) {}

  absl::StatusOr<FilePtr> Open(const std::string& path,
                               const Context& context) const override;
  absl::StatusOr<std::vector<std::string>> List(
      const std::string& path, const Context& context) const override {
    return inner_.List(path, context);
  }

  OpenFiles opened() const;

 private:
  const Folder& inner_;
  mutable absl::Mutex mutex_;
  mutable OpenFiles opened_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_CACHE_RECORDING_FOLDER_H_
