#include "server/app/periodic_task.h"

#include <utility>

#include "core/base/status.h"
#include "server/telemetry/log.h"

namespace loadstone {

PeriodicTask::PeriodicTask(const char* failure_event, absl::Duration interval,
                           std::function<absl::Status(const Context&)> task)
    : thread_([this, failure_event, interval, task = std::move(task)] {
        const Context context(Limits(), [this] {
          return stop_.HasBeenNotified()
                     ? Error(reason::kCallCancelled, "the server is stopping")
                     : absl::OkStatus();
        });
        absl::Status last;
        do {
          const absl::Status status = task(context);
          if (!status.ok() && status != last && context.Check().ok()) {
            LogLine(LogLevel::kError, failure_event)
                .Add("error", status.message());
          }
          last = status;
        } while (!stop_.WaitForNotificationWithTimeout(interval));
      }) {}

PeriodicTask::~PeriodicTask() {
  stop_.Notify();
  thread_.join();
}

}  // namespace loadstone
