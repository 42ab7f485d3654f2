#ifndef LOADSTONE_CORE_REMOTE_BLOCKS_READ_AHEAD_ROOM_H_
#define LOADSTONE_CORE_REMOTE_BLOCKS_READ_AHEAD_ROOM_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "core/memory/memory_budget.h"
#include "core/remote/blocks/disk_cache.h"

namespace loadstone {

// Bounds the bytes that all streams together have fetched ahead and not yet
// read. Those wait in the disk cache, as long as they are too few to be evicted
// before their turn. If the cache is small, pinned or failing, they wait in
// memory. Thread-safe.
class ReadAheadRoom {
 public:
  // Room for some bytes, until it is destroyed. It must not outlive the
  // ReadAheadRoom or the budget.
  class Grant {
   public:
    Grant(std::atomic<uint64_t>& taken, uint64_t bytes, MemoryCharge charge)
        : taken_(taken), bytes_(bytes), charge_(std::move(charge)) {}
    Grant(const Grant&) = delete;
    Grant& operator=(const Grant&) = delete;
    ~Grant() { taken_ -= bytes_; }

    bool in_memory() const { return charge_.bytes() > 0; }

   private:
    std::atomic<uint64_t>& taken_;
    const uint64_t bytes_;
    const MemoryCharge charge_;
  };

  // With a null `memory`, nothing waits in memory.
  ReadAheadRoom(std::shared_ptr<const DiskCache> disk, MemoryBudget* memory)
      : disk_(std::move(disk)), memory_(memory) {}

  // The most that may wait on the disk.
  uint64_t disk_bytes() const;
  // Null if there is no room now. `bytes` is not zero.
  std::shared_ptr<const Grant> TryTake(uint64_t bytes);

 private:
  const std::shared_ptr<const DiskCache> disk_;
  MemoryBudget* const memory_;
  std::atomic<uint64_t> on_disk_ = 0;
  std::atomic<uint64_t> in_memory_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_BLOCKS_READ_AHEAD_ROOM_H_
