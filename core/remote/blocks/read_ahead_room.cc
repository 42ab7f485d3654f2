#include "core/remote/blocks/read_ahead_room.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace loadstone {
namespace {

// Adds `bytes` to `taken`, unless that would pass `most`.
bool TryAdd(std::atomic<uint64_t>& taken, uint64_t bytes, uint64_t most) {
  if ((taken += bytes) <= most) return true;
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
  if (TryAdd(on_disk_, bytes, disk))
    return std::make_shared<Grant>(on_disk_, bytes, MemoryCharge());
  if (memory_ == nullptr || disk >= kEnoughBytes ||
      !TryAdd(in_memory_, bytes,
              std::min(kEnoughBytes - disk, memory_->limit_bytes() / 8))) {
    return nullptr;
  }
  MemoryCharge charge(*memory_, "", MemoryUse::kHeld);
  if (charge.TryGrowTo(bytes))
    return std::make_shared<Grant>(in_memory_, bytes, std::move(charge));
  in_memory_ -= bytes;
  return nullptr;
}

}  // namespace loadstone
