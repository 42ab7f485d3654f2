#ifndef LOADSTONE_CORE_CACHE_RESULT_CACHE_H_
#define LOADSTONE_CORE_CACHE_RESULT_CACHE_H_

#include <cstdint>
#include <list>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/cache/recording_folder.h"
#include "core/cache/single_flight.h"
#include "core/memory/memory_budget.h"

namespace loadstone {

// Keeps the results of work on files, such as parsing, for as long as those
// files stay the same. Evicts the least recently used. A result that somebody
// still holds is found even after that, so that its callers share one copy.
// Thread-safe.
class ResultCache {
 public:
  struct Size {
    uint64_t bytes = 0;
    // Each result counts all its files, so this bounds the open descriptors.
    uint64_t files = 0;
  };
  struct Stats {
    Size size;
    uint64_t hits = 0;
    uint64_t misses = 0;
  };
  struct Entry {
    std::shared_ptr<const void> value;
    // An estimate of the memory that `value` holds.
    uint64_t bytes = 0;
    // What `value` was computed from.
    OpenFiles files;
    // For the memory that this entry alone holds.
    MemoryCharge charge;
    // The charges of the other entries that `value` keeps alive.
    uint64_t input_bytes = 0;
    // If false, the entry is shared while it is held, and then forgotten.
    bool keep = true;
  };
  using Compute = absl::FunctionRef<absl::StatusOr<Entry>(const Context&)>;

  explicit ResultCache(Size capacity) : capacity_(capacity) {}

  // Returns the entry for `key` if `open` finds every file that it was computed
  // from unchanged, and otherwise computes it, once for all concurrent callers.
  // `compute` may call Get() for another key. Errors are not kept. The result
  // stays valid after eviction.
  absl::StatusOr<std::shared_ptr<const Entry>> Get(const std::string& key,
                                                   OpenFile open,
                                                   const Context& context,
                                                   Compute compute);

  // Lets go of entries last used before `time`, and so of deleted files.
  void EvictUnusedSince(absl::Time time);
  // An entry that is larger than the whole cache is kept beside it, so that it
  // is not made again for each page. This lets go of those that nobody has used
  // since `time`.
  void EvictOversizeUnusedSince(absl::Time time);
  // Lets go of entries that nobody holds, least recently used first, until
  // their charges add up to `bytes`. Returns whether there was any.
  bool EvictIdle(uint64_t bytes);
  // Lets go of every entry that was computed from a file of `source`, or of a
  // guise of it, whose id is `source`, a '#' and any text.
  void EvictSource(const std::string& source);

  Stats stats() const;

 private:
  struct Slot {
    std::string key;
    std::shared_ptr<const Entry> entry;
    absl::Time last_used;
  };
  using Slots = std::list<Slot>;

  bool IsOversize(const Entry& entry) const {
    return entry.bytes > capacity_.bytes;
  }
  std::shared_ptr<const Entry> Find(const std::string& key);
  // Replaces the entry for `key`. Null removes it and counts a miss.
  void Put(const std::string& key, std::shared_ptr<const Entry> entry);
  // Moves a slot to `evicted`, to be destroyed outside the lock.
  void Evict(Slots::iterator slot, Slots& evicted);

  const Size capacity_;
  SingleFlight flights_;
  mutable absl::Mutex mutex_;
  Slots slots_;  // Least recently used first.
  absl::flat_hash_map<std::string, Slots::iterator> index_;
  // Every entry that may still be held, in `slots_` or not.
  absl::flat_hash_map<std::string, std::weak_ptr<const Entry>> living_;
  // The size of `living_` at which its expired entries are next removed.
  size_t next_sweep_ = 0;
  size_t oversize_count_ = 0;
  Stats stats_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_CACHE_RESULT_CACHE_H_
