#include "core/store/usage.h"

#include <string>
#include <utility>

#include "core/base/arithmetic.h"
#include "core/base/status.h"

namespace loadstone {

uint64_t Usage::total() const {
  const absl::MutexLock lock(&mutex_);
  return total_;
}

absl::Status Usage::CheckRoomLocked(uint64_t bytes) const {
  if (quota_ == 0 || bytes == 0 || RangeFits(total_, bytes, quota_)) {
    return absl::OkStatus();
  }
  return Error(reason::kStoreFull, "the store holds ", total_, " bytes, and ",
               bytes, " more would pass the limit store-quota-bytes of ",
               quota_, "; delete models or raise the quota");
}

absl::Status Usage::CheckRoom(uint64_t bytes) const {
  const absl::MutexLock lock(&mutex_);
  return CheckRoomLocked(bytes);
}

absl::Status Usage::AddStaged(uint64_t bytes) {
  const absl::MutexLock lock(&mutex_);
  RETURN_IF_ERROR(CheckRoomLocked(bytes));
  total_ += bytes;
  return absl::OkStatus();
}

void Usage::RemoveStaged(uint64_t bytes) {
  const absl::MutexLock lock(&mutex_);
  total_ -= bytes;
}

void Usage::MoveToBlob(const std::string& digest, uint64_t size) {
  const absl::MutexLock lock(&mutex_);
  total_ -= std::exchange(blobs_[digest], size);
  added_[digest] = size;
}

void Usage::RemoveBlob(const std::string& digest) {
  const absl::MutexLock lock(&mutex_);
  if (const auto blob = blobs_.extract(digest)) total_ -= blob.mapped();
  added_.erase(digest);
}

void Usage::Recount(Sizes listed) {
  const absl::MutexLock lock(&mutex_);
  listed.merge(added_);
  added_.clear();
  for (const auto& [digest, size] : blobs_) total_ -= size;
  blobs_ = std::move(listed);
  for (const auto& [digest, size] : blobs_) total_ += size;
}

}  // namespace loadstone
