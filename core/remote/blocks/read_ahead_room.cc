#include "core/remote/blocks/read_ahead_room.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace loadstone {
namespace {

// Adds `bytes` to `taken`, unless that would pass `most`.
bool TryAdd(std::atomic<uint64_t>& taken, uint64_t bytes, uint64_t most) {
  if (taken.fetch_add(bytes) + bytes <= most) return true;
  taken -= bytes;
  return false;
}

}  // namespace

uint64_t ReadAheadRoom::disk_bytes() const {
  // Eviction takes whole segments, and each stream is in the middle of a few.
  constexpr uint64_t kSlackBytes = 64 * kMiB;
  // More would only lengthen the queue of requests.
  constexpr uint64_t kMostBytes = kGiB;
  // While a block waits, as many bytes are read before it and as many fetched
  // after it, and all of those count as used more recently.
  const uint64_t room = std::max(disk_->room(), kSlackBytes) - kSlackBytes;
  return std::min(room / 3, kMostBytes);
}

std::shared_ptr<const ReadAheadRoom::Grant> ReadAheadRoom::TryTake(
    uint64_t bytes) {
  // This many keep every connection busy.
  constexpr uint64_t kEnoughBytes = 256 * kMiB;
  const uint64_t disk = disk_bytes();
  const uint64_t memory =
      memory_ == nullptr ? 0
                         : std::min(kEnoughBytes, memory_->limit_bytes() / 8);
  // Never both at their full size: what waits in memory passes through the disk
  // too, and would evict what waits only there.
  if (memory > disk) {
    if (!TryAdd(in_memory_, bytes, memory)) return nullptr;
    MemoryCharge charge(*memory_, "", MemoryUse::kHeld);
    if (charge.TryGrowTo(bytes))
      return std::make_shared<Grant>(in_memory_, bytes, std::move(charge));
    in_memory_ -= bytes;
  }
  if (!TryAdd(on_disk_, bytes, disk - std::min<uint64_t>(disk, in_memory_)))
    return nullptr;
  return std::make_shared<Grant>(on_disk_, bytes, MemoryCharge());
}

}  // namespace loadstone
