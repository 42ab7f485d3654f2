#ifndef LOADSTONE_SERVER_APP_PERIODIC_TASK_H_
#define LOADSTONE_SERVER_APP_PERIODIC_TASK_H_

#include <functional>
#include <thread>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/notification.h"
#include "core/base/context.h"

namespace loadstone {

// Runs a task on a thread of its own, at once and then at intervals, until
// destroyed. A failure is logged as `failure_event`, unless it is the same as
// the last.
class PeriodicTask {
 public:
  PeriodicTask(const char* failure_event, absl::Duration interval,
               std::function<absl::Status(const Context&)> task);
  ~PeriodicTask();

 private:
  absl::Notification stop_;
  std::thread thread_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_APP_PERIODIC_TASK_H_
