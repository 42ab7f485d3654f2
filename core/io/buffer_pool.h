#ifndef LOADSTONE_CORE_IO_BUFFER_POOL_H_
#define LOADSTONE_CORE_IO_BUFFER_POOL_H_

#include <cstdint>
#include <map>
#include <memory>

#include "absl/synchronization/mutex.h"

namespace loadstone {

// Reuses page-aligned buffers, because faulting in fresh pages costs more than
// filling them. Never blocks, so no holder can starve another. Thread-safe.
// Buffers may outlive the caller's reference to the pool.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  // Returns to the pool with its last copy.
  using Buffer = std::shared_ptr<char>;

  // Must be owned by a shared_ptr. While more than `budget_bytes` are held, a
  // returned buffer is freed and not kept.
  explicit BufferPool(uint64_t budget_bytes) : budget_bytes_(budget_bytes) {}
  ~BufferPool() { Trim(); }

  // May exceed the budget, so the caller must bound how many it takes. Returns
  // null only if the system has no memory.
  Buffer Take(uint64_t size);

  // Gives the idle buffers back to the system.
  void Trim();

  // In use or idle.
  uint64_t held_bytes() const;

 private:
  void GiveBack(char* data, uint64_t size);
  void FreeIdleDownTo(uint64_t held_bytes);

  const uint64_t budget_bytes_;
  mutable absl::Mutex mutex_;
  uint64_t used_bytes_ = 0;
  uint64_t idle_bytes_ = 0;
  std::multimap<uint64_t, char*> idle_;  // By size.
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_IO_BUFFER_POOL_H_
