#include "server/request/request_scope.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "core/base/digest.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

std::string UsableRequestId(absl::string_view given) {
  const bool plain = absl::c_all_of(given, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_.", c);
  });
  return plain && !given.empty() && given.size() <= 64 ? std::string(given)
                                                       : RandomHex(8);
}

}  // namespace

RequestScope::RequestScope(const Operation& operation, const Limits& limits,
                           Arrival arrival)
    : operation_(operation),
      start_(absl::Now()),
      request_id_(UsableRequestId(arrival.request_id)),
      peer_(std::move(arrival.peer)),
      deadline_(arrival.deadline),
      wake_(std::move(arrival.wake)),
      client_left_(std::move(arrival.client_left)),
      context_(limits, [this] { return CheckCaller(); }) {}

absl::Status RequestScope::CheckCaller() const {
  if (!cancelled_ && !client_left_()) return absl::OkStatus();
  if (absl::Now() >= deadline_) {
    return Error(reason::kDeadlinePassed, "the call's deadline passed");
  }
  return Error(reason::kCallCancelled, "the call was cancelled");
}

void RequestScope::BeginClientWait() {
  waiting_since_nanos_ = absl::GetCurrentTimeNanos();
}

void RequestScope::EndClientWait() { waiting_since_nanos_ = kNotWaiting; }

absl::Status RequestScope::StalledError() const {
  return Error(reason::kClientStalled,
               "the client stopped reading or sending (see the limit ",
               evicted_ ? "max-streams" : "stall-seconds",
               "); resume the call");
}

absl::Duration RequestScope::StalledFor() const {
  return absl::Nanoseconds(
      std::max<int64_t>(absl::GetCurrentTimeNanos() - waiting_since_nanos_, 0));
}

void RequestScope::Evict() {
  evicted_ = true;
  wake_();
}

void RequestScope::set_model(absl::string_view model) {
  const size_t end = model.find("://");
  const bool ours =
      absl::StartsWith(model, "hf://") || absl::StartsWith(model, "s3://");
  model_ = end == absl::string_view::npos || ours
               ? std::string(model)
               : absl::StrCat(model.substr(0, end), "://...");
}

}  // namespace loadstone
