#include "core/io/band_pool.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

// Competition between streams never shrinks a band below this.
constexpr uint64_t kSmallestShareBytes = BandPool::kLargestBytes / 8;

}  // namespace

// Each core can fill one band while a client drains another.
BandPool::BandPool(uint64_t budget_bytes, int cores, absl::Duration patience)
    : budget_bytes_(budget_bytes),
      most_shares_(2 * std::max(cores, 1)),
      patience_(patience),
      buffers_(std::make_shared<BufferPool>(budget_bytes)) {}

absl::StatusOr<BandPool::Band> BandPool::Take(uint64_t most_bytes,
                                              const Context& context) {
  ASSIGN_OR_RETURN(const uint64_t size, Reserve(most_bytes, context));
  if (size == 0) return Band{};
  absl::Cleanup release = [&] { Release(size); };
  BufferPool::Buffer buffer = buffers_->Take(size);
  if (buffer == nullptr) return Band{};
  std::move(release).Cancel();
  char* const bytes = buffer.get();
  auto give_back = [this, size, buffer = std::move(buffer)](char*) mutable {
    // Free the buffer first, so that the next waiter can reuse its memory.
    buffer = nullptr;
    Release(size);
  };
  return Band{std::shared_ptr<char>(bytes, std::move(give_back)), size};
}

absl::StatusOr<uint64_t> BandPool::Reserve(uint64_t most_bytes,
                                           const Context& context) {
  const absl::MutexLock lock(&mutex_);
  const auto place = waiters_.emplace(waiters_.end());
  const absl::Cleanup leave = [&] { waiters_.erase(place); };
  const auto can_take = [&] {
    return place == waiters_.begin() &&
           used_bytes_ + FairSize(most_bytes) <= budget_bytes_;
  };
  if (FairSize(most_bytes) == 0) return 0;
  while (!can_take()) {
    // Give up only on slow holders. With no holder, the waiters ahead are about
    // to be served.
    if (holders_ > 0 && absl::Now() - last_change_ >= patience_) return 0;
    RETURN_IF_ERROR(context.Check());
    mutex_.AwaitWithTimeout(absl::Condition(&can_take), kPollInterval);
  }
  const uint64_t size = FairSize(most_bytes);
  used_bytes_ += size;
  ++holders_;
  last_change_ = absl::Now();
  return size;
}

// Sizes are kLargestBytes halved some number of times. With so few sizes, an
// idle buffer usually fits the next request.
uint64_t BandPool::FairSize(uint64_t most_bytes) const {
  const uint64_t shares = std::min(holders_ + waiters_.size(), most_shares_);
  const uint64_t share = std::max(budget_bytes_ / shares, kSmallestShareBytes);
  uint64_t size = kLargestBytes;
  while (size > std::min({share, most_bytes, budget_bytes_})) size /= 2;
  return size < kSmallestBytes ? 0 : size;
}

void BandPool::Release(uint64_t size) {
  const absl::MutexLock lock(&mutex_);
  used_bytes_ -= size;
  --holders_;
  last_change_ = absl::Now();
}

bool BandPool::has_waiters() const {
  const absl::MutexLock lock(&mutex_);
  return !waiters_.empty();
}

}  // namespace loadstone
