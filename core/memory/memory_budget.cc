#include "core/memory/memory_budget.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

// Enough for the buffers of one stream, or to parse a small model.
constexpr uint64_t kSmallChargeBytes = 4 * kMiB;
// Enough to build one page of a manifest.
constexpr uint64_t kLeastLargeChargeBytes = 16 * kMiB;
// An evicted call needs a moment to let go of its memory.
constexpr absl::Duration kEvictionInterval = absl::Milliseconds(50);
// How long an owner below its share waits before a running call is ended.
constexpr absl::Duration kFairShareDelay = absl::Milliseconds(500);
// Trimming locks the heap, so it is not repeated at every poll.
constexpr absl::Duration kTrimInterval = absl::Milliseconds(100);

uint64_t Excess(uint64_t bytes, uint64_t limit) {
  return bytes - std::min(bytes, limit);
}

}  // namespace

MemoryCharge::MemoryCharge(MemoryBudget& budget, std::string owner,
                           MemoryUse use)
    : budget_(&budget), owner_(std::move(owner)), use_(use) {}

void MemoryCharge::Swap(MemoryCharge& other) noexcept {
  std::swap(budget_, other.budget_);
  std::swap(owner_, other.owner_);
  std::swap(use_, other.use_);
  std::swap(bytes_, other.bytes_);
}

absl::Status MemoryCharge::GrowTo(uint64_t bytes, const Context& context) {
  return bytes <= bytes_ ? absl::OkStatus()
                         : budget_->Grow(*this, bytes, context);
}

bool MemoryCharge::TryGrowTo(uint64_t bytes) {
  return bytes <= bytes_ ||
         (bytes <= budget_->largest_bytes() && budget_->TryGrow(*this, bytes));
}

void MemoryCharge::Set(uint64_t bytes, MemoryUse use) {
  if (bytes == bytes_ && use == use_) return;
  const absl::MutexLock lock(&budget_->mutex_);
  budget_->Record(*this, bytes, use);
}

// An eighth below what large charges may use together, so that the largest one
// can be granted while small ones come and go.
uint64_t MemoryBudget::largest_bytes() const {
  return Excess(options_.limit_bytes / 4 * 3, options_.fixed_bytes);
}

absl::Status MemoryBudget::CheckSize(uint64_t bytes) const {
  if (bytes <= largest_bytes()) return absl::OkStatus();
  return Error(reason::kLimitExceeded, "the call needs at least ", bytes,
               " bytes of memory, over the ", largest_bytes(),
               " that one call may have of the limit memory-bytes of ",
               options_.limit_bytes,
               "; use a smaller model or view, or give the server more memory");
}

uint64_t MemoryBudget::charged_bytes() const {
  const absl::MutexLock lock(&mutex_);
  return charged_bytes_;
}

bool MemoryBudget::IsOverrun() {
  return !Reclaim([this] {
    const uint64_t resident = resident_bytes();
    // The last quarter is kept for parsing the messages that have arrived.
    return std::max(
        Excess(resident, options_.limit_bytes),
        Excess(resident, charged_bytes() + options_.limit_bytes / 4 * 3));
  });
}

bool MemoryBudget::IsLarge(uint64_t bytes) const {
  return bytes > std::max(options_.limit_bytes / 32, kLeastLargeChargeBytes);
}

uint64_t MemoryBudget::Ceiling(uint64_t bytes) const {
  const uint64_t limit = options_.limit_bytes;
  if (bytes <= kSmallChargeBytes) return limit;
  return limit - limit / (IsLarge(bytes) ? 8 : 16);
}

bool MemoryBudget::IsNext(const MemoryCharge& charge, uint64_t bytes) const {
  if (charge.use_ == MemoryUse::kRequest && bytes > kSmallChargeBytes) {
    const uint64_t others = Excess(request_bytes_, charge.bytes_);
    if (others > 0 && others + bytes > largest_bytes() / 2) return false;
  }
  if (!IsLarge(bytes)) return true;
  const auto own = owners_.find(charge.owner_);
  const uint64_t held = own == owners_.end() ? 0 : own->second.bytes;
  for (const auto& [name, owner] : owners_) {
    if (owner.queue.empty()) continue;
    if (name == charge.owner_ ? owner.queue.front() != &charge
                              : owner.bytes < held) {
      return false;
    }
  }
  return true;
}

uint64_t MemoryBudget::Shortfall(const MemoryCharge& charge, uint64_t bytes,
                                 uint64_t resident) const {
  uint64_t used = options_.fixed_bytes + charged_bytes_;
  if (bytes > kSmallChargeBytes)
    used = std::max(used + untrimmed_bytes_, resident);
  return Excess(used + bytes - charge.bytes_, Ceiling(bytes));
}

void MemoryBudget::Record(MemoryCharge& charge, uint64_t bytes, MemoryUse use) {
  const auto request_part = [](const MemoryCharge& of) {
    return of.use_ == MemoryUse::kRequest && of.bytes_ > kSmallChargeBytes
               ? of.bytes_
               : 0;
  };
  const auto work_part = [this](const MemoryCharge& of) {
    return of.use_ == MemoryUse::kWork && IsLarge(of.bytes_) ? of.bytes_ : 0;
  };
  if (bytes < charge.bytes_) {
    released_.SignalAll();
    if (charge.bytes_ > kSmallChargeBytes) last_release_ = absl::Now();
  }
  if (IsLarge(charge.bytes_)) untrimmed_bytes_ += Excess(charge.bytes_, bytes);
  // The differences may wrap around, but the sums do not.
  charged_bytes_ += bytes - charge.bytes_;
  owners_[charge.owner_].bytes += bytes - charge.bytes_;
  request_bytes_ -= request_part(charge);
  large_work_bytes_ -= work_part(charge);
  charge.bytes_ = bytes;
  charge.use_ = use;
  request_bytes_ += request_part(charge);
  large_work_bytes_ += work_part(charge);
  ForgetIfUnused(charge.owner_);
}

void MemoryBudget::ForgetIfUnused(const std::string& owner) {
  const auto found = owners_.find(owner);
  if (found->second.bytes == 0 && found->second.queue.empty())
    owners_.erase(found);
}

bool MemoryBudget::TryGrow(MemoryCharge& charge, uint64_t bytes) {
  bool granted = false;
  // Gives zero also if it is another charge's turn, since freeing memory would
  // not help then.
  const auto grant_or_shortfall = [&]() -> uint64_t {
    const uint64_t resident = bytes > kSmallChargeBytes ? resident_bytes() : 0;
    const absl::MutexLock lock(&mutex_);
    if (!IsNext(charge, bytes)) return 0;
    const uint64_t shortfall = Shortfall(charge, bytes, resident);
    granted = shortfall == 0;
    if (granted) Record(charge, bytes, charge.use_);
    return shortfall;
  };
  Reclaim(grant_or_shortfall);
  return granted;
}

bool MemoryBudget::Reclaim(const std::function<uint64_t()>& shortfall) {
  if (shortfall() == 0) return true;
  const absl::MutexLock one_at_a_time(&reclaim_mutex_);
  for (bool freed = false;; freed = true) {
    const bool trims = freed || absl::Now() - last_trim_ >= kTrimInterval;
    uint64_t untrimmed = 0;
    {
      const absl::MutexLock lock(&mutex_);
      untrimmed = untrimmed_bytes_;
    }
    if (trims || untrimmed > 0) {
      hooks_.trim();
      last_trim_ = absl::Now();
      const absl::MutexLock lock(&mutex_);
      untrimmed_bytes_ -= untrimmed;
    }
    const uint64_t missing = shortfall();
    if (missing == 0) return true;
    if (!hooks_.free_idle(missing)) return false;
  }
}

absl::Status MemoryBudget::Grow(MemoryCharge& charge, uint64_t bytes,
                                const Context& context) {
  RETURN_IF_ERROR(CheckSize(bytes));
  if (TryGrow(charge, bytes)) return absl::OkStatus();

  // A request may be waiting for other requests, which wait for work, so it
  // must not stand in front of that work.
  const bool queues = IsLarge(bytes) && charge.use_ != MemoryUse::kRequest;
  if (queues) {
    const absl::MutexLock lock(&mutex_);
    owners_[charge.owner_].queue.push_back(&charge);
  }
  const absl::Cleanup leave = [&] {
    if (!queues) return;
    const absl::MutexLock lock(&mutex_);
    owners_[charge.owner_].queue.remove(&charge);
    ForgetIfUnused(charge.owner_);
  };

  const absl::Time start = absl::Now();
  absl::Time last_hope = start;
  while (!TryGrow(charge, bytes)) {
    RETURN_IF_ERROR(context.Check());
    EvictFor(charge, bytes, absl::Now() - start);
    const absl::MutexLock lock(&mutex_);
    // Running work will end. Memory that changes hands promises room too, but
    // not enough for a large charge.
    if (large_work_bytes_ > 0) last_hope = absl::Now();
    if (!IsLarge(bytes)) last_hope = std::max(last_hope, last_release_);
    if (absl::Now() - last_hope >= options_.patience) {
      return Error(reason::kOverloaded, "other calls fill the limit ",
                   "memory-bytes of ", options_.limit_bytes,
                   "; try again shortly, or use another replica");
    }
    released_.WaitWithTimeout(&mutex_, kPollInterval);
  }
  return absl::OkStatus();
}

void MemoryBudget::EvictFor(const MemoryCharge& charge, uint64_t bytes,
                            absl::Duration waited) {
  // The owners that hold at least as much as this one, with whether each is
  // past its share while this one is not.
  struct Candidate {
    uint64_t bytes;
    std::string name;
    bool unfair;
  };
  std::vector<Candidate> candidates;
  {
    const absl::MutexLock lock(&mutex_);
    if (absl::Now() - last_eviction_ < kEvictionInterval) return;
    const bool next = IsNext(charge, bytes);
    if (!next && charge.use_ != MemoryUse::kRequest) return;
    // No stalled call need go if the end of running work will make room.
    const bool held_up = next ? Shortfall(charge, bytes, 0) > large_work_bytes_
                              : large_work_bytes_ == 0;
    const auto own = owners_.find(charge.owner_);
    const uint64_t held = own == owners_.end() ? 0 : own->second.bytes;
    const uint64_t share = Excess(Ceiling(bytes), options_.fixed_bytes) /
                           (owners_.size() + (own == owners_.end() ? 1 : 0));
    const bool has_claim =
        waited >= kFairShareDelay && held + bytes - charge.bytes_ <= share;
    for (const auto& [name, owner] : owners_) {
      const bool unfair = has_claim && owner.bytes > share;
      if (owner.bytes >= held && (held_up || unfair)) {
        candidates.push_back(
            {owner.bytes, name, unfair && name != charge.owner_});
      }
    }
    if (!candidates.empty()) last_eviction_ = absl::Now();
  }
  std::ranges::sort(candidates, std::greater(), &Candidate::bytes);
  for (const Candidate& candidate : candidates) {
    if (hooks_.evict(candidate.name, !candidate.unfair)) return;
  }
}

}  // namespace loadstone
