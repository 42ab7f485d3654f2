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

namespace loadstone {

// Keeps the results of work on files, such as parsing, for as long as those
// files stay the same. Evicts the least recently used. Thread-safe.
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
  Stats stats_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_CACHE_RESULT_CACHE_H_
