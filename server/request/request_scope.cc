#include "server/request/request_scope.h"

#include <unistd.h>

#include <algorithm>
#include <tuple>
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

// Lets cheap calls get a core ahead of the others. On Linux, nice() affects
// only the thread that calls it.
void LowerThreadPriority() {
  constexpr int kStreamNiceness = 12;
  thread_local bool lowered = false;
  if (!std::exchange(lowered, true)) std::ignore = nice(kStreamNiceness);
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
  if (evicted()) return StalledError();
  if (!cancelled_ && !client_left_()) return absl::OkStatus();
  if (absl::Now() >= deadline_) {
    return Error(reason::kDeadlinePassed, "the call's deadline passed");
  }
  return Error(reason::kCallCancelled, "the call was cancelled");
}

void RequestScope::BeginClientWait() {
  waiting_since_nanos_ = absl::GetCurrentTimeNanos();
}

void RequestScope::EndClientWait() {
  const int64_t waited = absl::ToInt64Nanoseconds(StalledFor());
  waiting_since_nanos_ = kNotWaiting;
  fruitless_nanos_ += waited;
}

absl::Status RequestScope::StalledError() const {
  const char* const limit = evicted_under_;
  if (limit != nullptr && !evicted_as_stalled_) {
    return Error(reason::kOverloaded,
                 "the token's name had more than its share of the limit ",
                 limit, ", and another needed room; resume the call");
  }
  return Error(reason::kClientStalled,
               "the client stopped reading or sending (see the limit ",
               limit != nullptr ? limit : "stall-seconds",
               "); resume the call");
}

absl::Duration RequestScope::StalledFor() const {
  return absl::Nanoseconds(
      std::max<int64_t>(absl::GetCurrentTimeNanos() - waiting_since_nanos_, 0));
}

absl::Duration RequestScope::WithoutProgressFor() const {
  if (waiting_since_nanos_ == kNotWaiting) return absl::ZeroDuration();
  return StalledFor() + absl::Nanoseconds(fruitless_nanos_.load());
}

void RequestScope::Evict(const char* limit, bool stalled) {
  evicted_as_stalled_ = stalled;
  evicted_under_ = limit;
  wake_();
}

MemoryCharge RequestScope::NewCharge() const {
  return {*memory_, caller_.name, MemoryUse::kHeld};
}

absl::Status RequestScope::Reserve(uint64_t bytes) {
  MemoryCharge charge = NewCharge();
  RETURN_IF_ERROR(charge.GrowTo(bytes, context_));
  charges_.push_back(std::move(charge));
  return absl::OkStatus();
}

void RequestScope::set_memory(MemoryBudget* memory) {
  charges_.clear();
  memory_ = memory;
}

void RequestScope::CountReceived(uint64_t bytes) {
  bytes_received_ += bytes;
  NoteProgress();
}

void RequestScope::CountSent(uint64_t bytes) {
  bytes_sent_ += bytes;
  NoteProgress();
}

void RequestScope::NoteProgress() {
  constexpr uint64_t kUsefulBytes = 16 * kKiB;
  const uint64_t moved = bytes_received_ + bytes_sent_;
  // A large request is costly to read, whatever the call. The stream of a small
  // model is a cheap call, and keeps its priority.
  const bool is_long =
      moved > kMiB || (operation_.length == Operation::Length::kStream &&
                       absl::Now() - start_ > absl::Seconds(1));
  if (is_long && !keeps_priority_) LowerThreadPriority();
  if (moved - bytes_at_progress_ < kUsefulBytes) return;
  bytes_at_progress_ = moved;
  fruitless_nanos_ = 0;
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
