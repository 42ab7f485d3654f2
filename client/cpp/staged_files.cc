#include "client/cpp/staged_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>
#include <system_error>

#include "client/cpp/errors.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::client {
namespace {

namespace fs = std::filesystem;

absl::Status MakeParents(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (!error) return absl::OkStatus();
  return FileError(error.value(), "create", path.parent_path().native());
}

// Gives `staged` the owner and permissions of the file that it will replace, if
// there is one, so that a private file stays private.
absl::Status InheritAccess(const fs::path& staged, const fs::path& replaced) {
  struct stat old{};
  struct stat created{};
  if (stat(replaced.c_str(), &old) != 0) return absl::OkStatus();
  if (stat(staged.c_str(), &created) != 0) {
    return FileError(errno, "write", replaced.native());
  }
  mode_t mode = old.st_mode & ACCESSPERMS;
  // Only root may set the owner, and only a member the group. The old group's
  // rights must not go to another group.
  if (chown(staged.c_str(), old.st_uid, old.st_gid) != 0 &&
      created.st_gid != old.st_gid &&
      chown(staged.c_str(), -1, old.st_gid) != 0) {
    mode &= ~S_IRWXG;
  }
  // A file system without permissions, such as FAT, shows one mode for all
  // files and refuses others.
  if ((created.st_mode & ACCESSPERMS) != mode &&
      chmod(staged.c_str(), mode) != 0) {
    return FileError(errno, "keep the permissions of", replaced.native());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<fs::path> ResolveOutputFile(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!path.has_filename() ||
      (fs::exists(status) && !fs::is_regular_file(status))) {
    return Error(reason::kInvalidPath, Quote(path.native()),
                 " is not a regular file; name the file to write");
  }
  if (fs::exists(status) && fs::is_symlink(path, error)) {
    fs::path target = fs::canonical(path, error);
    if (error) return FileError(error.value(), "follow", path.native());
    return target;
  }
  if (path.has_parent_path() && !fs::is_directory(path.parent_path(), error)) {
    return Error(reason::kFileMissing, "there is no folder ",
                 Quote(path.parent_path().native()), "; create it first");
  }
  return path;
}

absl::StatusOr<std::unique_ptr<StagedFiles>> StagedFiles::Create(
    const fs::path& folder) {
  // Renaming works only within one file system, so the files are staged in the
  // nearest ancestor of `folder` that exists.
  fs::path ancestor = folder;
  std::error_code error;
  while (ancestor.has_relative_path() && !fs::exists(ancestor, error)) {
    ancestor = ancestor.parent_path();
  }
  const fs::path staging = ancestor / (kStagingPrefix + RandomHex(8));
  if (mkdir(staging.c_str(), 0700) != 0) {
    return FileError(errno, "write in",
                     ancestor.empty() ? "." : ancestor.native());
  }
  return std::make_unique<StagedFiles>(folder, staging);
}

StagedFiles::~StagedFiles() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
}

absl::Status StagedFiles::Begin(const std::string& name) {
  RETURN_IF_ERROR(EndFile());
  const fs::path path = staging_ / name;
  RETURN_IF_ERROR(MakeParents(path));
  file_ = Descriptor(
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file_.valid()) return FileError(errno, "create", name);
  names_.push_back(name);
  file_bytes_ = 0;
  return absl::OkStatus();
}

absl::Status StagedFiles::Append(absl::string_view bytes) {
  RETURN_IF_ERROR(Annotate(file_.WriteAt(file_bytes_, bytes),
                           Quote((folder_ / names_.back()).native())));
  // Lets the disk work while more arrives, so that the last sync is short.
  sync_file_range(file_.get(), file_bytes_, bytes.size(),
                  SYNC_FILE_RANGE_WRITE);
  file_bytes_ += bytes.size();
  total_bytes_ += bytes.size();
  return absl::OkStatus();
}

absl::Status StagedFiles::EndFile() {
  if (file_.valid() && fdatasync(file_.get()) != 0) {
    return FileError(errno, "write", (folder_ / names_.back()).native());
  }
  file_ = Descriptor();
  return absl::OkStatus();
}

absl::StatusOr<WrittenFiles> StagedFiles::Commit() {
  RETURN_IF_ERROR(EndFile());
  WrittenFiles written{.size_bytes = total_bytes_};
  // Every check comes before the first file is replaced.
  for (const std::string& name : names_) {
    const fs::path& path = written.paths.emplace_back(folder_ / name);
    if (path.has_parent_path()) RETURN_IF_ERROR(MakeParents(path));
    RETURN_IF_ERROR(ResolveOutputFile(path).status());
    RETURN_IF_ERROR(InheritAccess(staging_ / name, path));
  }
  // The first file refers to the others, so it appears last.
  for (size_t i = names_.size(); i-- > 0;) {
    const fs::path& path = written.paths[i];
    if (std::rename((staging_ / names_[i]).c_str(), path.c_str()) != 0) {
      return FileError(errno, "write", path.native());
    }
  }
  return written;
}

}  // namespace loadstone::client
