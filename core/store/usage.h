#ifndef LOADSTONE_CORE_STORE_USAGE_H_
#define LOADSTONE_CORE_STORE_USAGE_H_

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace loadstone {

// Counts the store's bytes against its quota. Thread-safe.
class Usage {
 public:
  using Sizes = absl::flat_hash_map<std::string, uint64_t>;

  // Zero: no quota.
  explicit Usage(uint64_t quota) : quota_(quota) {}

  uint64_t total() const;

  // Both give STORE_FULL unless `bytes` more would fit.
  absl::Status CheckRoom(uint64_t bytes) const;
  absl::Status AddStaged(uint64_t bytes);
  void RemoveStaged(uint64_t bytes);

  // Counts staged bytes as a blob instead.
  void MoveToBlob(const std::string& digest, uint64_t size);
  void RemoveBlob(const std::string& digest);
  // Replaces the known blobs with `listed`, but keeps those added since the
  // last Recount(), which the listing may have missed. The listing must have
  // started after that call.
  void Recount(Sizes listed);

 private:
  absl::Status CheckRoomLocked(uint64_t bytes) const;

  const uint64_t quota_;
  mutable absl::Mutex mutex_;
  uint64_t total_ = 0;
  Sizes blobs_;
  Sizes added_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_USAGE_H_
