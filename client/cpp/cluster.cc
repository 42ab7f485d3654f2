#include "client/cpp/cluster.h"

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "client/cpp/credentials.h"
#include "client/cpp/errors.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::client {
namespace {

constexpr int kMaxConnections = 256;
// A round is one attempt at each address. A client that no server has ever
// answered gives up after this many, since its address is probably wrong.
constexpr int kRoundsWithoutAnswer = 3;
constexpr absl::Duration kFirstPause = absl::Milliseconds(20);
constexpr absl::Duration kLongestPause = absl::Seconds(1);

// Whether the same call may work a moment later.
bool IsTransient(const absl::Status& failure) {
  if (absl::IsCancelled(failure)) return true;
  if (absl::IsUnavailable(failure)) {
    // The server has already retried its source.
    return !HasReason(failure, reason::kSourceUnavailable);
  }
  // gRPC and proxies also report a reset stream in these ways.
  return ReasonOf(failure).empty() &&
         (absl::IsInternal(failure) || absl::IsUnknown(failure));
}

// Whether another replica, with other files, may succeed.
bool LacksModel(const absl::Status& failure) {
  return HasReason(failure, reason::kModelChanged) ||
         HasReason(failure, reason::kModelNotFound);
}

// Sleeps for between half of `pause` and all of it, unless the call ends first.
void Pause(absl::Duration pause, const CallOptions& call) {
  std::random_device random;
  pause *= std::uniform_real_distribution(0.5, 1.0)(random);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(
      lock, call.stop,
      absl::ToChronoTime(std::min(absl::Now() + pause, call.deadline)),
      [] { return false; });
}

}  // namespace

absl::StatusOr<std::shared_ptr<Cluster>> Cluster::Create(
    absl::string_view addresses, const ClientOptions& options) {
  if (options.connections < 0 || options.connections > kMaxConnections) {
    return Error(reason::kInvalidConfiguration, "connections is ",
                 options.connections, "; it must be from 0 to ",
                 kMaxConnections);
  }
  if (const int port = options.http_port.value_or(0);
      port < 0 || port > UINT16_MAX) {
    return Error(reason::kInvalidConfiguration, "the HTTP port is ", port,
                 "; it must be from 0 to 65535");
  }
  ASSIGN_OR_RETURN(const auto credentials, ChannelCredentials(options));
  RETURN_IF_ERROR(CurrentToken(options).status());
  const std::vector<absl::string_view> entries = absl::StrSplit(addresses, ',');

  auto cluster = std::make_shared<Cluster>();
  cluster->options_ = options;
  if (options.connections == 0) {
    cluster->options_.connections =
        std::max<int>(entries.size(),
                      std::clamp(std::thread::hardware_concurrency(), 4U, 8U));
  }
  cluster->first_endpoint_ = std::random_device()() % entries.size();
  for (const absl::string_view entry : entries) {
    std::string address(absl::StripAsciiWhitespace(entry));
    if (!IsAddress(address)) {
      return Error(reason::kInvalidConfiguration, Quote(address),
                   " is not a server address; write HOST:PORT or unix:PATH");
    }
    cluster->endpoints_.emplace_back(std::move(address), cluster->options_,
                                     credentials);
  }
  return cluster;
}

std::vector<size_t> Cluster::Candidates(const Placement& placement) const {
  if (placement.endpoint.has_value()) return {*placement.endpoint};
  std::vector<size_t> healthy;
  std::vector<size_t> failed;
  for (size_t i = 0; i < endpoints_.size(); ++i) {
    const size_t index = (first_endpoint_ + i) % endpoints_.size();
    (endpoints_[index].FailedRecently() ? failed : healthy).push_back(index);
  }
  if (!healthy.empty()) {
    std::rotate(healthy.begin(),
                healthy.begin() + placement.lane % healthy.size(),
                healthy.end());
  }
  healthy.insert(healthy.end(), failed.begin(), failed.end());
  return healthy;
}

absl::StatusOr<Attempt> Cluster::NewAttempt(size_t endpoint,
                                            const Placement& placement,
                                            const CallOptions& call) {
  RETURN_IF_ERROR(CheckAlive(call));
  ASSIGN_OR_RETURN(std::string token, CurrentToken(options_));
  return Attempt{.endpoint = endpoint,
                 .channel = placement.sticky
                                ? endpoints_[endpoint].sticky_channel()
                                : endpoints_[endpoint].LaneChannel(
                                      placement.lane, call.deadline),
                 .token = std::move(token),
                 .options = call};
}

absl::Status Cluster::NoAnswer(const Endpoint& endpoint,
                               const absl::Status& failure) const {
  return absl::UnavailableError(absl::StrCat(
      "no answer from ", Quote(endpoint.address()),
      endpoints_.size() > 1 ? " or the other addresses" : "", " (",
      failure.message(), "); check that a server runs there and ",
      UsesTls(options_) ? "that it uses TLS and the certificates suit"
                        : "whether it needs TLS"));
}

absl::Status Cluster::Retry(const Placement& placement, const CallOptions& call,
                            Work work) {
  std::vector<size_t> candidates = Candidates(placement);
  bool model_exists = placement.lookup == Lookup::kPinned;
  // From the last replica that lacked the model.
  absl::Status refusal;
  absl::Time give_up_at = absl::InfiniteFuture();
  absl::Duration pause = kFirstPause;
  for (int round = 1;; ++round) {
    absl::Status failure;
    // From a replica that is up but cannot serve now. It may have the model.
    absl::Status busy;
    for (const size_t endpoint : std::exchange(candidates, {})) {
      ASSIGN_OR_RETURN(Attempt attempt, NewAttempt(endpoint, placement, call));
      absl::Status status = work(attempt);
      const bool has_reason = !ReasonOf(status).empty();
      if (attempt.answered || has_reason) answered_ = true;
      if (status.ok()) return absl::OkStatus();
      RETURN_IF_ERROR(CheckAlive(call));
      if (absl::IsDeadlineExceeded(status)) {
        // gRPC's clock, or the server's, was a moment ahead of ours.
        return Error(reason::kDeadlinePassed, status.message());
      }

      if (placement.lookup != Lookup::kNone && LacksModel(status)) {
        refusal = status;
      } else if (IsTransient(status)) {
        endpoints_[endpoint].NoteFailure();
        candidates.push_back(endpoint);
        model_exists |= attempt.answered;
        (has_reason ? busy : failure) = status;
      } else {
        return status;
      }
      if (attempt.progressed || give_up_at == absl::InfiniteFuture()) {
        give_up_at = absl::Now() + options_.retry_for;
        pause = kFirstPause;
      }
    }

    const bool likely_mistyped = !refusal.ok() && !model_exists && busy.ok();
    if (candidates.empty() || likely_mistyped) return refusal;
    const bool likely_misaddressed = !answered_ && !options_.wait_for_server &&
                                     round >= kRoundsWithoutAnswer;
    if (likely_misaddressed || absl::Now() >= give_up_at) {
      RETURN_IF_ERROR(busy);
      RETURN_IF_ERROR(refusal);
      return NoAnswer(endpoints_[candidates.back()], failure);
    }
    Pause(pause, call);
    pause = std::min(2 * pause, kLongestPause);
  }
}

absl::Status Cluster::TryEach(const CallOptions& call, Work work) {
  absl::Status status;
  for (const size_t endpoint : Candidates({})) {
    if (!status.ok() && endpoints_[endpoint].FailedRecently()) break;
    ASSIGN_OR_RETURN(Attempt attempt, NewAttempt(endpoint, {}, call));
    status = work(attempt);
    if (status.ok()) break;
    RETURN_IF_ERROR(CheckAlive(call));
  }
  return status;
}

absl::Status Cluster::Unary(absl::string_view method,
                            const google::protobuf::Message& request,
                            google::protobuf::Message& response,
                            const CallOptions& call,
                            const Placement& placement) {
  return Retry(placement, call, [&](Attempt& attempt) {
    return CallUnary(attempt, method, request, response);
  });
}

}  // namespace loadstone::client
