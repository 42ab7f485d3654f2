#ifndef LOADSTONE_CORE_SOURCES_RECENT_LISTINGS_H_
#define LOADSTONE_CORE_SOURCES_RECENT_LISTINGS_H_

#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"

namespace loadstone {

// The sorted contents of the large folders that were listed last, so that each
// page of a listing need not read and sort its whole folder again. Thread-safe.
class RecentListings {
 public:
  using Paths = std::shared_ptr<const std::vector<std::string>>;

  // `version` names the folder, and must change whenever its contents do.
  // Returns null if none is kept.
  Paths Find(const std::string& version) const;
  // Keeps `paths` if they are worth it, in place of the oldest.
  void Keep(std::string version, Paths paths);

 private:
  struct Listing {
    std::string version;
    Paths paths;
    uint64_t bytes;
  };

  mutable absl::Mutex mutex_;
  std::list<Listing> listings_;  // Newest first.
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_RECENT_LISTINGS_H_
