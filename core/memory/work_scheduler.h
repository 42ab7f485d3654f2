#ifndef LOADSTONE_CORE_MEMORY_WORK_SCHEDULER_H_
#define LOADSTONE_CORE_MEMORY_WORK_SCHEDULER_H_

#include <cstdint>
#include <list>
#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/base/context.h"
#include "core/memory/memory_budget.h"

namespace loadstone {

// Runs work whose time and memory grow with its input, such as parsing, within
// a memory budget and a number of permits. Thread-safe.
//
// Nobody knows beforehand what a file will cost, so work starts at once and is
// measured at each check of its context. Only work that proves costly needs a
// permit, and so cheap work never waits behind it. Work that cannot have the
// permit or the memory that it needs is stopped, which frees all it has taken,
// and is started again once they are there. Since no work waits while it holds
// memory, none can deadlock.
class WorkScheduler {
 public:
  using Work = absl::FunctionRef<absl::Status(const Context&)>;

  // `budget` must outlive this. Each owner may run one costly piece of work
  // even while others hold all the `permits`.
  WorkScheduler(MemoryBudget& budget, int permits)
      : budget_(budget), permits_(permits) {}

  // Runs `work` on this thread, perhaps more than once, and returns a charge
  // for the memory that it left allocated. `work` must load nothing, and keep
  // nothing once a check has failed. `input_bytes` are charged already, and
  // stay in memory for as long as it runs.
  //
  // LIMIT_EXCEEDED and OVERLOADED, as MemoryCharge::GrowTo() gives them.
  absl::StatusOr<MemoryCharge> Run(const std::string& owner,
                                   uint64_t input_bytes, const Context& context,
                                   Work work);

 private:
  class Attempt;

  struct Owner {
    int running = 0;
    std::list<const Attempt*> queue;
  };

  bool TryAcquirePermit(const Attempt& attempt);
  absl::Status AcquirePermit(const Attempt& attempt, const Context& context);
  // Counts `change` more permits as held, even past the limit.
  void CountPermits(const std::string& owner, int change);

  MemoryBudget& budget_;
  const int permits_;

  absl::Mutex mutex_;
  absl::CondVar released_;
  // Tokens have few names, so none is ever removed.
  std::map<std::string, Owner> owners_;
  int running_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_MEMORY_WORK_SCHEDULER_H_
