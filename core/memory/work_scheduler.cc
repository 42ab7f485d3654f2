#include "core/memory/work_scheduler.h"

#include <algorithm>
#include <ctime>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

// Work within both of these needs no permit.
constexpr absl::Duration kCheapTime = absl::Milliseconds(50);
constexpr uint64_t kCheapBytes = 8 * kMiB;
// Reading a thread's processor time is a system call.
constexpr absl::Duration kSampleInterval = absl::Milliseconds(10);
// Work that uses under a hundredth of a core for this long is waiting for its
// source, and its permit is better used by other work.
constexpr absl::Duration kWaitingTime = absl::Milliseconds(250);

absl::Duration ThreadTime() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return absl::DurationFromTimespec(time);
}

}  // namespace

// One run of a piece of work.
class WorkScheduler::Attempt {
 public:
  Attempt(WorkScheduler& scheduler, const std::string& owner,
          uint64_t input_bytes)
      : scheduler_(scheduler),
        owner_(owner),
        input_bytes_(input_bytes),
        charge_(scheduler.budget_, owner, MemoryUse::kWork) {}
  ~Attempt() { SetPermit(Permit::kNone); }

  const std::string& owner() const { return owner_; }
  // Whether the work was stopped, and should start again after Prepare().
  bool must_retry() const { return HasReason(stopped_, reason::kOverloaded); }
  // What the next attempt should have from its start.
  uint64_t wanted_bytes() const { return wanted_bytes_; }

  // Waits for `bytes` and a permit.
  absl::Status Prepare(uint64_t bytes, const Context& context) {
    RETURN_IF_ERROR(charge_.GrowTo(bytes, context));
    RETURN_IF_ERROR(scheduler_.AcquirePermit(*this, context));
    permit_ = Permit::kHeld;
    return absl::OkStatus();
  }

  absl::StatusOr<MemoryCharge> Run(const Context& context, Work work) {
    start_bytes_ = heap_meter.net_bytes;
    heap_meter.largest_bytes = 0;
    start_time_ = window_time_ = ThreadTime();
    window_start_ = last_sample_ = absl::Now();
    const absl::Status status = work(Context(context.limits(), [&] {
      RETURN_IF_ERROR(context.Check());
      if (std::this_thread::get_id() != thread_) return absl::OkStatus();
      if (stopped_.ok()) stopped_ = Measure();
      return stopped_;
    }));
    // The work may have put the error in other words, or gone on after it.
    RETURN_IF_ERROR(stopped_);
    RETURN_IF_ERROR(status);
    charge_.Set(TakenBytes(), MemoryUse::kHeld);
    return std::move(charge_);
  }

 private:
  enum class Permit { kNone, kHeld, kLent };

  uint64_t TakenBytes() const {
    return std::max<int64_t>(heap_meter.net_bytes - start_bytes_, 0);
  }

  absl::Status Measure() {
    // A growing array is copied before the next check can object, so some room
    // for that is always kept.
    const uint64_t needed =
        TakenBytes() +
        std::max(heap_meter.largest_bytes / 2, heap_meter.expected_bytes);
    if (needed > charge_.bytes()) {
      RETURN_IF_ERROR(scheduler_.budget_.CheckSize(input_bytes_ + needed));
      if (needed > kCheapBytes) RETURN_IF_ERROR(RequirePermit());
      if (!charge_.TryGrowTo(Capped(needed + needed / 16 + kMiB))) {
        // Doubling keeps all attempts together within twice the last one's
        // time.
        return Retry(Capped(2 * needed + kMiB));
      }
    }
    const absl::Time now = absl::Now();
    if (now - last_sample_ < kSampleInterval) return absl::OkStatus();
    last_sample_ = now;
    const absl::Duration time = ThreadTime();
    if (permit_ == Permit::kNone) {
      return time - start_time_ > kCheapTime ? RequirePermit()
                                             : absl::OkStatus();
    }
    if (now - window_start_ >= kWaitingTime) {
      const bool waiting = (time - window_time_) * 100 < now - window_start_;
      SetPermit(waiting ? Permit::kLent : Permit::kHeld);
      window_start_ = now;
      window_time_ = time;
    }
    return absl::OkStatus();
  }

  uint64_t Capped(uint64_t bytes) const {
    return std::min(bytes, scheduler_.budget_.largest_bytes() - input_bytes_);
  }

  absl::Status RequirePermit() {
    if (permit_ != Permit::kNone) return absl::OkStatus();
    // It waits with no memory, as many may be waiting.
    if (!scheduler_.TryAcquirePermit(*this)) return Retry(0);
    permit_ = Permit::kHeld;
    return absl::OkStatus();
  }

  absl::Status Retry(uint64_t wanted_bytes) {
    wanted_bytes_ = wanted_bytes;
    return Error(reason::kOverloaded, "the work must wait for its turn");
  }

  void SetPermit(Permit permit) {
    const int change = (permit == Permit::kHeld) - (permit_ == Permit::kHeld);
    if (change != 0) scheduler_.CountPermits(owner_, change);
    permit_ = permit;
  }

  WorkScheduler& scheduler_;
  const std::string& owner_;
  const uint64_t input_bytes_;
  const std::thread::id thread_ = std::this_thread::get_id();
  MemoryCharge charge_;
  Permit permit_ = Permit::kNone;
  absl::Status stopped_;
  uint64_t wanted_bytes_ = 0;

  int64_t start_bytes_ = 0;
  absl::Time last_sample_;
  // The thread's processor time at the start, and at `window_start_`.
  absl::Duration start_time_;
  absl::Duration window_time_;
  absl::Time window_start_;
};

absl::StatusOr<MemoryCharge> WorkScheduler::Run(const std::string& owner,
                                                uint64_t input_bytes,
                                                const Context& context,
                                                Work work) {
  uint64_t wanted_bytes = 0;
  for (bool first = true;; first = false) {
    Attempt attempt(*this, owner, input_bytes);
    if (!first) RETURN_IF_ERROR(attempt.Prepare(wanted_bytes, context));
    absl::StatusOr<MemoryCharge> result = attempt.Run(context, work);
    if (!attempt.must_retry()) return result;
    wanted_bytes = attempt.wanted_bytes();
  }
}

bool WorkScheduler::TryAcquirePermit(const Attempt& attempt) {
  const absl::MutexLock lock(&mutex_);
  Owner& own = owners_[attempt.owner()];
  if (!own.queue.empty() && own.queue.front() != &attempt) return false;
  if (own.running > 0) {
    if (running_ >= permits_) return false;
    for (const auto& [name, other] : owners_) {
      if (!other.queue.empty() && other.running < own.running) return false;
    }
  }
  ++own.running;
  ++running_;
  return true;
}

absl::Status WorkScheduler::AcquirePermit(const Attempt& attempt,
                                          const Context& context) {
  {
    const absl::MutexLock lock(&mutex_);
    owners_[attempt.owner()].queue.push_back(&attempt);
  }
  const absl::Cleanup leave = [&] {
    const absl::MutexLock lock(&mutex_);
    owners_[attempt.owner()].queue.remove(&attempt);
  };
  while (!TryAcquirePermit(attempt)) {
    RETURN_IF_ERROR(context.Check());
    const absl::MutexLock lock(&mutex_);
    released_.WaitWithTimeout(&mutex_, kPollInterval);
  }
  return absl::OkStatus();
}

void WorkScheduler::CountPermits(const std::string& owner, int change) {
  const absl::MutexLock lock(&mutex_);
  owners_[owner].running += change;
  running_ += change;
  released_.SignalAll();
}

}  // namespace loadstone
