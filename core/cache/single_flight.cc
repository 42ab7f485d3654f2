#include "core/cache/single_flight.h"

#include <memory>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/synchronization/notification.h"
#include "core/base/status.h"

namespace loadstone {

class SingleFlight::Flight {
 public:
  // Adds `caller` to those who wait. Returns false if the work has already been
  // cancelled: its error would then be another caller's, not this one's.
  bool Join(const Context& caller) {
    const absl::MutexLock lock(&mutex_);
    callers_.push_back(&caller);
    return abandoned_.ok();
  }

  void Leave(const Context& caller) {
    const absl::MutexLock lock(&mutex_);
    callers_.erase(absl::c_find(callers_, &caller));
  }

  absl::Status CheckAnyCaller() {
    const absl::MutexLock lock(&mutex_);
    RETURN_IF_ERROR(abandoned_);
    for (const Context* caller : callers_) {
      abandoned_ = caller->Check();
      if (abandoned_.ok()) break;
    }
    return abandoned_;
  }

  absl::Notification done;
  // The waiters get this result if the work throws std::bad_alloc.
  Result result = Error(reason::kOverloaded,
                        "the server ran out of memory; try again later");

 private:
  absl::Mutex mutex_;
  std::vector<const Context*> callers_;
  absl::Status abandoned_;
};

SingleFlight::Result SingleFlight::Run(
    const std::string& key, const Context& context,
    absl::FunctionRef<Result(const Context&)> work) {
  while (true) {
    std::shared_ptr<Flight> flight;
    bool leads = false;
    {
      const absl::MutexLock lock(&mutex_);
      std::shared_ptr<Flight>& slot = flights_[key];
      leads = slot == nullptr;
      if (leads) slot = std::make_shared<Flight>();
      flight = slot;
    }
    const bool in_time = flight->Join(context);
    const absl::Cleanup leave = [&] { flight->Leave(context); };

    if (leads) {
      const absl::Cleanup finish = [&] {
        const absl::MutexLock lock(&mutex_);
        flights_.erase(key);
        flight->done.Notify();
      };
      flight->result = work(
          Context(context.limits(), [&] { return flight->CheckAnyCaller(); }));
    }
    while (!flight->done.WaitForNotificationWithTimeout(kPollInterval)) {
      RETURN_IF_ERROR(context.Check());
    }
    if (in_time) return flight->result;
  }
}

}  // namespace loadstone
