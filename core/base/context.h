#ifndef LOADSTONE_CORE_BASE_CONTEXT_H_
#define LOADSTONE_CORE_BASE_CONTEXT_H_

#include <functional>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "core/base/limits.h"

namespace loadstone {

// What a piece of work knows of its caller: the limits that apply, and whether
// the caller still wants the result. Thread-safe. Do not keep one past the call
// that passed it.
class Context {
 public:
  // Default limits, never cancelled.
  Context() = default;
  // `check` must be thread-safe; it returns an error once the work should stop.
  explicit Context(const Limits& limits,
                   std::function<absl::Status()> check = nullptr)
      : limits_(limits), check_(std::move(check)) {}

  const Limits& limits() const { return limits_; }

  // Returns an error once the caller has left or its deadline has passed. Long
  // work should call this about every millisecond.
  absl::Status Check() const { return check_ ? check_() : absl::OkStatus(); }

  // Sleeps for `duration`, or until Check() fails.
  absl::Status Sleep(absl::Duration duration) const;

 private:
  Limits limits_;
  std::function<absl::Status()> check_;
};

// How often a thread that waits for something else calls Context::Check().
inline constexpr absl::Duration kPollInterval = absl::Milliseconds(20);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_BASE_CONTEXT_H_
