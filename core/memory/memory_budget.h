#ifndef LOADSTONE_CORE_MEMORY_MEMORY_BUDGET_H_
#define LOADSTONE_CORE_MEMORY_MEMORY_BUDGET_H_

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/base/context.h"

namespace loadstone {

class MemoryBudget;

// What charged memory holds.
enum class MemoryUse {
  // A caller's message. These take only a part of the budget, since the work
  // that they ask for needs the rest.
  kRequest,
  // Running work, which gives its memory back by itself before long.
  kWork,
  // A result or buffer, which lasts as long as some caller wants.
  kHeld,
};

// Some bytes of a budget, which return to it when this is destroyed. It must
// not outlive the budget. Not thread-safe.
class MemoryCharge {
 public:
  // Belongs to no budget, and must stay empty.
  MemoryCharge() = default;
  // Starts empty. `owner` is the name of the caller's token.
  MemoryCharge(MemoryBudget& budget, std::string owner, MemoryUse use);
  MemoryCharge(MemoryCharge&& other) noexcept { Swap(other); }
  MemoryCharge& operator=(MemoryCharge&& other) noexcept {
    Swap(other);
    return *this;
  }
  ~MemoryCharge() { Set(0, use_); }

  uint64_t bytes() const { return bytes_; }

  // Waits until the charge is at least `bytes`.
  // LIMIT_EXCEEDED: it could never be. OVERLOADED: others keep the memory.
  absl::Status GrowTo(uint64_t bytes, const Context& context);
  // The same without waiting. Returns whether it succeeded.
  bool TryGrowTo(uint64_t bytes);
  // Records memory that is taken already, whether or not it fits.
  void Set(uint64_t bytes, MemoryUse use);

 private:
  friend class MemoryBudget;

  void Swap(MemoryCharge& other) noexcept;

  MemoryBudget* budget_ = nullptr;
  std::string owner_;
  MemoryUse use_ = MemoryUse::kHeld;
  uint64_t bytes_ = 0;
};

// The one account for the memory of a process. Thread-safe.
//
// Small charges may use all of it, medium ones fifteen sixteenths and large
// ones seven eighths, so that a cheap call finds room whatever the costly ones
// do. Only large charges queue: in order of arrival for each owner, and the
// owner that holds least goes first.
//
// Not all memory is charged: libraries have buffers of their own, and the heap
// keeps freed pages. So all but small charges must also fit beside what the
// process really has in memory.
class MemoryBudget {
 public:
  struct Options {
    uint64_t limit_bytes = kTiB;
    // Set aside for the program itself and for pools of a fixed size.
    uint64_t fixed_bytes = 0;
    // How long a charge waits with no sign that its turn will come.
    absl::Duration patience = absl::Seconds(5);
  };

  // How the budget sees and frees memory. They are called with no lock held.
  struct Hooks {
    // What the process has in memory.
    std::function<uint64_t()> resident_bytes = [] { return 0; };
    // Gives the heap's free pages back to the system.
    std::function<void()> trim = [] {};
    // Frees about this much that nobody is using. Returns whether it freed any.
    std::function<bool(uint64_t)> free_idle = [](uint64_t) { return false; };
    // Ends one of an owner's calls, and returns whether there was one to end.
    std::function<bool(const std::string& owner, bool only_if_stalled)> evict =
        [](const std::string&, bool) { return false; };
  };

  explicit MemoryBudget(const Options& options) : options_(options) {}

  // Call it before the first charge.
  void set_hooks(Hooks hooks) { hooks_ = std::move(hooks); }

  uint64_t limit_bytes() const { return options_.limit_bytes; }
  // The most that one call may hold.
  uint64_t largest_bytes() const;
  // LIMIT_EXCEEDED if one call cannot hold `bytes`.
  absl::Status CheckSize(uint64_t bytes) const;

  // Without the fixed part.
  uint64_t charged_bytes() const;
  uint64_t resident_bytes() const { return hooks_.resident_bytes(); }

  // Whether memory that nobody has charged, such as half-received messages,
  // fills the budget even after all that is idle has been freed.
  bool IsOverrun();
  // Gives the heap's free pages back to the system.
  void Trim() const { hooks_.trim(); }

 private:
  friend class MemoryCharge;

  struct Owner {
    uint64_t bytes = 0;
    // Its large charges that wait to grow.
    std::list<const MemoryCharge*> queue;
  };

  bool TryGrow(MemoryCharge& charge, uint64_t bytes);
  absl::Status Grow(MemoryCharge& charge, uint64_t bytes,
                    const Context& context);
  // Frees idle memory until `shortfall` gives zero, and returns whether it did.
  bool Reclaim(const std::function<uint64_t()>& shortfall);
  // Ends a call, if one should make way for `charge`.
  void EvictFor(const MemoryCharge& charge, uint64_t bytes,
                absl::Duration waited);

  bool IsLarge(uint64_t bytes) const;
  uint64_t Ceiling(uint64_t bytes) const;

  // These need `mutex_`.
  bool IsNext(const MemoryCharge& charge, uint64_t bytes) const;
  uint64_t Shortfall(const MemoryCharge& charge, uint64_t bytes,
                     uint64_t resident) const;
  void Record(MemoryCharge& charge, uint64_t bytes, MemoryUse use);
  void ForgetIfUnused(const std::string& owner);

  const Options options_;
  Hooks hooks_;

  mutable absl::Mutex mutex_;
  absl::CondVar released_;
  std::map<std::string, Owner> owners_;
  uint64_t charged_bytes_ = 0;
  uint64_t request_bytes_ = 0;
  uint64_t large_work_bytes_ = 0;
  // Released by large charges since the last trim, and so perhaps still in the
  // heap, where another thread cannot always reuse them.
  uint64_t untrimmed_bytes_ = 0;
  // Of any but a small charge.
  absl::Time last_release_ = absl::InfinitePast();
  absl::Time last_eviction_ = absl::InfinitePast();

  // Lets one thread at a time reclaim. Taken before `mutex_`.
  absl::Mutex reclaim_mutex_;
  absl::Time last_trim_ = absl::InfinitePast();
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_MEMORY_MEMORY_BUDGET_H_
