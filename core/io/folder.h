#ifndef LOADSTONE_CORE_IO_FOLDER_H_
#define LOADSTONE_CORE_IO_FOLDER_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"

namespace loadstone {

// The files that a model may draw on: a served root, a bundle, a repository or
// a bucket. Paths are relative to it, as NormalizePath() gives them.
// Thread-safe.
class Folder {
 public:
  virtual ~Folder() = default;

  // Opens the file's current version, which outlives this folder.
  // FILE_MISSING: there is no such file, or it is a folder.
  virtual absl::StatusOr<FilePtr> Open(const std::string& path,
                                       const Context& context) const = 0;

  // The sorted paths of the files directly in the folder `path` (empty for the
  // top). Empty if there are none or there is no such folder.
  virtual absl::StatusOr<std::vector<std::string>> List(
      const std::string& path, const Context& context) const = 0;

  // Like List(), but the folders directly in `path`.
  virtual absl::StatusOr<std::vector<std::string>> ListFolders(
      const std::string& path, const Context& context) const = 0;
};

using FolderPtr = std::shared_ptr<const Folder>;

// A folder of files that are open already, by path.
FolderPtr MakeFixedFolder(std::map<std::string, FilePtr> files);

// `path` without empty and "." segments. INVALID_PATH if it is absolute, has a
// ".." segment or a NUL, or is not UTF-8.
absl::StatusOr<std::string> NormalizePath(absl::string_view path);

// "a/b" for "a/b/c", and "" for "c".
absl::string_view ParentPath(absl::string_view path);
// "c" for "a/b/c".
absl::string_view BaseName(absl::string_view path);
// `name` inside `folder`, which may be empty.
std::string JoinPath(absl::string_view folder, absl::string_view name);

// The sorted paths of the folders directly in `folder` that hold any of
// `files`, at any depth: ListFolders() for a flat list of paths.
std::vector<std::string> FoldersAmong(
    const std::vector<absl::string_view>& files, absl::string_view folder);

// Opens what the file at `referrer` calls `name`, such as a shard or external
// data. `name` is untrusted, and cannot leave the folder that `referrer` is in.
absl::StatusOr<FilePtr> OpenSibling(const Folder& folder,
                                    absl::string_view referrer,
                                    absl::string_view name,
                                    const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_IO_FOLDER_H_
