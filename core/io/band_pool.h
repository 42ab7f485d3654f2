#ifndef LOADSTONE_CORE_IO_BAND_POOL_H_
#define LOADSTONE_CORE_IO_BAND_POOL_H_

#include <cstdint>
#include <list>
#include <memory>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/base/context.h"
#include "core/base/limits.h"
#include "core/io/buffer_pool.h"

namespace loadstone {

// Shares a budget between streams that run many times faster with a large
// buffer than without. A few bands keep every core busy, so further streams
// take turns, which serves them all sooner than slivers would. Thread-safe.
class BandPool {
 public:
  // Larger bands gain little, and two of these fit the default budget.
  static constexpr uint64_t kLargestBytes = 48 * kMiB;
  // A smaller band would hold no more than a message does.
  static constexpr uint64_t kSmallestBytes = kLargestBytes / 32;

  struct Band {
    // Null if `size` is zero. Returns to the pool with its last copy.
    std::shared_ptr<char> bytes;
    uint64_t size = 0;
  };

  // Must outlive its bands. While `patience` has passed with no band changing
  // hands, as when their holders wait for a slow source, nobody waits for one.
  BandPool(uint64_t budget_bytes, int cores, absl::Duration patience);

  // Waits its turn for a band of at most `most_bytes`, which is the smaller the
  // more streams want one. Gives an empty band if none can be had.
  absl::StatusOr<Band> Take(uint64_t most_bytes, const Context& context);

  bool has_waiters() const;

  // The memory of the bands, in use or idle.
  BufferPool& buffers() { return *buffers_; }

 private:
  // Returns the size reserved, which may be zero.
  absl::StatusOr<uint64_t> Reserve(uint64_t most_bytes, const Context& context);
  uint64_t FairSize(uint64_t most_bytes) const;
  void Release(uint64_t size);

  const uint64_t budget_bytes_;
  const uint64_t most_shares_;
  const absl::Duration patience_;
  const std::shared_ptr<BufferPool> buffers_;

  mutable absl::Mutex mutex_;
  // Places in line, in order of arrival.
  std::list<std::monostate> waiters_;
  uint64_t holders_ = 0;
  uint64_t used_bytes_ = 0;
  absl::Time last_change_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_IO_BAND_POOL_H_
