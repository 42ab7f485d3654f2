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

// Shares a memory budget between streams of transposed tensors. A band is a
// large buffer that such a stream fills in one pass over the file and then
// sends in many messages, which is many times faster than a pass for each
// message.
//
// A few bands keep every core busy. Further streams queue for one, which
// finishes them all sooner than giving each a tiny band would. Thread-safe.
class BandPool {
 public:
  // Larger bands gain little, and two of these fit the default budget.
  static constexpr uint64_t kLargestBytes = 48 * kMiB;
  // A smaller band would hold no more than one message, and so save nothing.
  static constexpr uint64_t kSmallestBytes = kLargestBytes / 32;

  struct Band {
    // Null if `size` is zero. Returns to the pool with its last copy.
    std::shared_ptr<char> bytes;
    uint64_t size = 0;
  };

  // The pool must outlive its bands. If no band is taken or released for
  // `patience`, as when the holders wait for a slow source, Take() stops
  // waiting and returns an empty band.
  BandPool(uint64_t budget_bytes, int cores, absl::Duration patience);

  // Waits, in order of arrival, for a band of at most `most_bytes`. The more
  // streams want one, the smaller it is. Returns an empty band if none can be
  // had; the stream then goes on without.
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
  // One entry for each waiting call, in order of arrival.
  std::list<std::monostate> waiters_;
  uint64_t holders_ = 0;
  uint64_t used_bytes_ = 0;
  absl::Time last_change_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_IO_BAND_POOL_H_
