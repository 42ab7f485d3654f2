#include "core/store/usage.h"

#include <string>
#include <utility>

#include "core/base/arithmetic.h"
#include "core/base/status.h"

namespace loadstone {

uint64_t Usage::Total::bytes() const {
  const absl::MutexLock lock(&mutex_);
  return bytes_;
}

void Usage::set_quota(uint64_t quota) {
  const absl::MutexLock lock(&total_.mutex_);
  quota_ = quota;
}

void Usage::Add(uint64_t bytes) {
  bytes_ += bytes;
  total_.bytes_ += bytes;
}

void Usage::Subtract(uint64_t bytes) {
  bytes_ -= bytes;
  total_.bytes_ -= bytes;
}

absl::Status Usage::CheckRoomLocked(uint64_t bytes) const {
  const auto passes = [bytes](uint64_t used, uint64_t quota) {
    return quota > 0 && bytes > 0 && !RangeFits(used, bytes, quota);
  };
  const bool passes_own = passes(bytes_, quota_);
  if (!passes_own && !passes(total_.bytes_, total_.quota_))
    return absl::OkStatus();
  // It does not say what other owners hold.
  return Error(reason::kStoreFull, "your uploads hold ", bytes_, " bytes, and ",
               bytes, " more would pass ",
               passes_own ? "the token's quota of "
                          : "the whole store's limit store-quota-bytes of ",
               passes_own ? quota_ : total_.quota_,
               "; delete models or unfinished uploads, or raise the quota");
}

absl::Status Usage::CheckRoom(uint64_t bytes) const {
  const absl::MutexLock lock(&total_.mutex_);
  return CheckRoomLocked(bytes);
}

absl::Status Usage::AddStaged(uint64_t bytes) {
  const absl::MutexLock lock(&total_.mutex_);
  RETURN_IF_ERROR(CheckRoomLocked(bytes));
  Add(bytes);
  return absl::OkStatus();
}

void Usage::RemoveStaged(uint64_t bytes) {
  const absl::MutexLock lock(&total_.mutex_);
  Subtract(bytes);
}

void Usage::MoveToBlob(const std::string& digest, uint64_t size) {
  const absl::MutexLock lock(&total_.mutex_);
  Subtract(std::exchange(blobs_[digest], size));
  added_[digest] = size;
}

void Usage::RemoveBlob(const std::string& digest) {
  const absl::MutexLock lock(&total_.mutex_);
  if (const auto blob = blobs_.extract(digest)) Subtract(blob.mapped());
  added_.erase(digest);
}

void Usage::Recount(Sizes listed) {
  const absl::MutexLock lock(&total_.mutex_);
  listed.merge(added_);
  added_.clear();
  for (const auto& [digest, size] : blobs_) Subtract(size);
  blobs_ = std::move(listed);
  for (const auto& [digest, size] : blobs_) Add(size);
}

}  // namespace loadstone
