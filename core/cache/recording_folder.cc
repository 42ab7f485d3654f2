#include "core/cache/recording_folder.h"

#include <string>
#include <utility>

#include "core/base/status.h"

namespace loadstone {

const FilePtr& AbsentFile() {
  static const FilePtr& file = *new FilePtr(MakeMemoryFile("absent", ""));
  return file;
}

absl::StatusOr<bool> AreCurrent(const OpenFiles& files, OpenFile open,
                                const Context& context) {
  for (const auto& [key, recorded] : files) {
    const absl::StatusOr<FilePtr> file = open(key, context);
    if (recorded == AbsentFile()) {
      if (!HasReason(file.status(), reason::kFileMissing)) return false;
      continue;
    }
    // A missing file only makes the result stale. If the model still needs it,
    // parsing again reports that.
    if (HasReason(file.status(), reason::kFileMissing)) return false;
    RETURN_IF_ERROR(file.status());
    if ((*file)->identity() != recorded->identity()) return false;
  }
  return true;
}

absl::StatusOr<FilePtr> RecordingFolder::Open(const std::string& path,
                                              const Context& context) const {
  const FileKey key = {source_, path};
  {
    const absl::MutexLock lock(&mutex_);
    if (const auto found = opened_.find(key); found != opened_.end())
      return found->second;
    RETURN_IF_ERROR(context.limits().files.Check(opened_.size() + 1,
                                                 "the model's count of files"));
  }
  absl::StatusOr<FilePtr> file = inner_.Open(path, context);
  const absl::MutexLock lock(&mutex_);
  if (HasReason(file.status(), reason::kFileMissing)) missed_.insert(key);
  RETURN_IF_ERROR(file.status());
  return opened_.try_emplace(key, *std::move(file)).first->second;
}

std::set<FileKey> RecordingFolder::missed() const {
  const absl::MutexLock lock(&mutex_);
  return missed_;
}

OpenFiles RecordingFolder::opened() const {
  const absl::MutexLock lock(&mutex_);
  return opened_;
}

}  // namespace loadstone
