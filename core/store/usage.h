#ifndef LOADSTONE_CORE_STORE_USAGE_H_
#define LOADSTONE_CORE_STORE_USAGE_H_

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace loadstone {

// Counts one owner's bytes against its quota and the whole store's.
// Thread-safe.
class Usage {
 public:
  using Sizes = absl::flat_hash_map<std::string, uint64_t>;

  // The sum of all owners' bytes. Its mutex guards their counts too.
  class Total {
   public:
    // Zero: no quota.
    explicit Total(uint64_t quota) : quota_(quota) {}

    uint64_t bytes() const;

   private:
    friend class Usage;

    const uint64_t quota_;
    mutable absl::Mutex mutex_;
    uint64_t bytes_ = 0;
  };

  // `total` must outlive this.
  explicit Usage(Total& total) : total_(total) {}

  // Zero: the owner has no quota of its own.
  void set_quota(uint64_t quota);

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
  void Add(uint64_t bytes);
  void Subtract(uint64_t bytes);

  Total& total_;
  uint64_t quota_ = 0;
  uint64_t bytes_ = 0;
  Sizes blobs_;
  Sizes added_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_USAGE_H_
