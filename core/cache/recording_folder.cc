#include "core/cache/recording_folder.h"

#include <string>
#include <utility>

#include "core/base/status.h"

namespace loadstone {

absl::StatusOr<FilePtr> RecordingFolder::Open(const std::string& path,
                                              const Context& context) const {
  {
    const absl::MutexLock lock(&mutex_);
    if (const auto found = opened_.find(path); found != opened_.end())
      return found->second;
    RETURN_IF_ERROR(context.limits().files.Check(opened_.size() + 1,
                                                 "the model's count of files"));
  }
  ASSIGN_OR_RETURN(FilePtr file, inner_.Open(path, context));
  const absl::MutexLock lock(&mutex_);
  return opened_.try_emplace(path, std::move(file)).first->second;
}

OpenFiles RecordingFolder::opened() const {
  const absl::MutexLock lock(&mutex_);
  return opened_;
}

}  // namespace loadstone
