#ifndef LOADSTONE_CORE_CACHE_RECORDING_FOLDER_H_
#define LOADSTONE_CORE_CACHE_RECORDING_FOLDER_H_

#include <compare>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "core/io/folder.h"

namespace loadstone {

// Identifies a file. Its path is not enough, as a view may draw on two models
// that each have a "model.safetensors".
struct FileKey {
  // The id of the root, upload, bundle, commit or bucket that holds the file.
  std::string source;
  std::string path;

  std::strong_ordering operator<=>(const FileKey&) const = default;
};

using OpenFiles = std::map<FileKey, FilePtr>;

// Stands in OpenFiles for a file whose absence a result depends on.
const FilePtr& AbsentFile();

// Opens a file's current version. FILE_MISSING if there is none.
using OpenFile =
    absl::FunctionRef<absl::StatusOr<FilePtr>(const FileKey&, const Context&)>;

// Whether `open` still gives the same version of each of `files`.
absl::StatusOr<bool> AreCurrent(const OpenFiles& files, OpenFile open,
                                const Context& context);

// Remembers the files opened through it, and opens each only once, so that one
// piece of work sees one version of each.
class RecordingFolder final : public Folder {
 public:
  // `inner` must outlive this. `source` goes into the keys of opened().
  RecordingFolder(const Folder& inner, std::string source)
      : inner_(inner), source_(std::move(source)) {}

  absl::StatusOr<FilePtr> Open(const std::string& path,
                               const Context& context) const override;
  absl::StatusOr<std::vector<std::string>> List(
      const std::string& path, const Context& context) const override {
    return inner_.List(path, context);
  }
  absl::StatusOr<std::vector<std::string>> ListFolders(
      const std::string& path, const Context& context) const override {
    return inner_.ListFolders(path, context);
  }

  OpenFiles opened() const;
  // The files that were asked for and not found.
  std::set<FileKey> missed() const;

 private:
  const Folder& inner_;
  const std::string source_;
  mutable absl::Mutex mutex_;
  mutable OpenFiles opened_;
  mutable std::set<FileKey> missed_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_CACHE_RECORDING_FOLDER_H_
