#include "core/cache/result_cache.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/time/clock.h"
#include "core/base/status.h"

namespace loadstone {

absl::StatusOr<std::shared_ptr<const ResultCache::Entry>> ResultCache::Get(
    const std::string& key, OpenFile open, const Context& context,
    Compute compute) {
  std::shared_ptr<const Entry> entry = Find(key);
  while (true) {
    // Another caller's result may predate a change that this caller has seen.
    if (entry != nullptr) {
      ASSIGN_OR_RETURN(const bool current,
                       AreCurrent(entry->files, open, context));
      if (current) {
        const absl::MutexLock lock(&mutex_);
        ++stats_.hits;
        return entry;
      }
    }
    bool computed_here = false;
    const auto work = [&](const Context& shared) -> SingleFlight::Result {
      if (auto newer = Find(key); newer != nullptr && newer != entry)
        return newer;
      computed_here = true;
      Put(key, nullptr);
      ASSIGN_OR_RETURN(Entry computed, compute(shared));
      auto made = std::make_shared<const Entry>(std::move(computed));
      Put(key, made);
      return made;
    };
    ASSIGN_OR_RETURN(const auto result, flights_.Run(key, context, work));
    entry = std::static_pointer_cast<const Entry>(result);
    if (computed_here) return entry;
  }
}

std::shared_ptr<const ResultCache::Entry> ResultCache::Find(
    const std::string& key) {
  const absl::MutexLock lock(&mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) {
    const auto held = living_.find(key);
    return held == living_.end() ? nullptr : held->second.lock();
  }
  slots_.splice(slots_.end(), slots_, found->second);
  found->second->last_used = absl::Now();
  return found->second->entry;
}

void ResultCache::Put(const std::string& key,
                      std::shared_ptr<const Entry> entry) {
  Slots evicted;
  const absl::MutexLock lock(&mutex_);
  if (const auto old = index_.find(key); old != index_.end())
    Evict(old->second, evicted);
  if (entry == nullptr) {
    living_.erase(key);
    ++stats_.misses;
    return;
  }
  if (living_.size() >= next_sweep_) {
    absl::erase_if(living_,
                   [](const auto& item) { return item.second.expired(); });
    next_sweep_ = 2 * living_.size() + 16;
  }
  living_[key] = entry;
  if (!entry->keep || entry->files.size() > capacity_.files) return;

  const bool oversize = IsOversize(*entry);
  oversize_count_ += oversize;
  stats_.size.bytes += oversize ? 0 : entry->bytes;
  stats_.size.files += entry->files.size();
  index_[key] =
      slots_.insert(slots_.end(), {key, std::move(entry), absl::Now()});
  // Enough for the checkpoints and views of two callers that page.
  constexpr size_t kMaxOversize = 4;
  const auto evict_first = [&](bool of_oversize) {
    Evict(absl::c_find_if(slots_,
                          [&](const Slot& slot) {
                            return IsOversize(*slot.entry) == of_oversize;
                          }),
          evicted);
  };
  if (oversize_count_ > kMaxOversize) evict_first(true);
  while (stats_.size.bytes > capacity_.bytes) evict_first(false);
  while (stats_.size.files > capacity_.files) Evict(slots_.begin(), evicted);
}

void ResultCache::Evict(Slots::iterator slot, Slots& evicted) {
  const bool oversize = IsOversize(*slot->entry);
  oversize_count_ -= oversize;
  stats_.size.bytes -= oversize ? 0 : slot->entry->bytes;
  stats_.size.files -= slot->entry->files.size();
  index_.erase(slot->key);
  evicted.splice(evicted.end(), slots_, slot);
}

void ResultCache::EvictUnusedSince(absl::Time time) {
  Slots evicted;
  const absl::MutexLock lock(&mutex_);
  while (!slots_.empty() && slots_.front().last_used < time)
    Evict(slots_.begin(), evicted);
}

void ResultCache::EvictOversizeUnusedSince(absl::Time time) {
  Slots evicted;
  const absl::MutexLock lock(&mutex_);
  for (auto next = slots_.begin();
       oversize_count_ > 0 && next != slots_.end();) {
    const auto slot = next++;
    if (IsOversize(*slot->entry) && slot->last_used < time)
      Evict(slot, evicted);
  }
}

bool ResultCache::EvictIdle(uint64_t bytes) {
  bool any = false;
  // An entry may hold others, which become idle once it is gone.
  for (uint64_t freed = 0; freed < bytes; any = true) {
    Slots evicted;
    const absl::MutexLock lock(&mutex_);
    for (auto next = slots_.begin(); next != slots_.end() && freed < bytes;) {
      const auto slot = next++;
      if (slot->entry.use_count() > 1) continue;
      freed += slot->entry->charge.bytes();
      Evict(slot, evicted);
    }
    if (evicted.empty()) break;
  }
  return any;
}

void ResultCache::EvictSource(const std::string& source) {
  const std::string guises = source + "#";
  Slots evicted;
  const absl::MutexLock lock(&mutex_);
  for (auto next = slots_.begin(); next != slots_.end();) {
    const auto slot = next++;
    const OpenFiles& files = slot->entry->files;
    const auto first = files.lower_bound({source, ""});
    const auto guise = files.lower_bound({guises, ""});
    if ((first != files.end() && first->first.source == source) ||
        (guise != files.end() && guise->first.source.starts_with(guises))) {
      Evict(slot, evicted);
    }
  }
}

ResultCache::Stats ResultCache::stats() const {
  const absl::MutexLock lock(&mutex_);
  return stats_;
}

}  // namespace loadstone
