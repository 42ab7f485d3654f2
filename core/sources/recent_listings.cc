#include "core/sources/recent_listings.h"

#include <utility>

#include "core/base/limits.h"

namespace loadstone {

RecentListings::Paths RecentListings::Find(const std::string& version) const {
  const absl::MutexLock lock(&mutex_);
  for (const Listing& listing : listings_) {
    if (listing.version == version) return listing.paths;
  }
  return nullptr;
}

void RecentListings::Keep(std::string version, Paths paths) {
  // A smaller folder fits one page of the default size.
  constexpr size_t kLeastPaths = 1000;
  // The newest listing is kept whatever its size.
  constexpr uint64_t kMostBytes = 16 * kMiB;
  if (paths->size() < kLeastPaths) return;
  uint64_t bytes = 0;
  for (const std::string& path : *paths)
    bytes += sizeof(std::string) + path.size();

  const absl::MutexLock lock(&mutex_);
  uint64_t total = bytes;
  listings_.remove_if([&](const Listing& listing) {
    return listing.version == version || (total += listing.bytes) > kMostBytes;
  });
  listings_.push_front({std::move(version), std::move(paths), bytes});
}

}  // namespace loadstone
