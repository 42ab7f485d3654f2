#include "client/cpp/cluster.h"

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "client/cpp/credentials.h"
#include "client/cpp/errors.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/support/channel_arguments.h"

namespace loadstone::client {
namespace {

constexpr int kMaxConnections = 256;
constexpr int kRoundsWithoutAnswer = 3;
constexpr absl::Duration kFirstPause = absl::Milliseconds(20);
constexpr absl::Duration kLongestPause = absl::Seconds(1);
constexpr absl::Duration kSuspicion = absl::Seconds(10);

bool IsAddress(absl::string_view address) {
  if (absl::StartsWith(address, "unix:")) return address != "unix:";
  const size_t colon = address.rfind(':');
  int port = 0;
  return colon != 0 && colon != absl::string_view::npos &&
         absl::SimpleAtoi(address.substr(colon + 1), &port) && port > 0 &&
         port <= 65535 &&
         (absl::StartsWith(address, "dns:") ||
          !absl::StrContains(address, '/'));
}

grpc::ChannelArguments Arguments(const ClientOptions& options,
                                 const char* balancing) {
  grpc::ChannelArguments arguments;
  arguments.SetLoadBalancingPolicyName(balancing);
  // Otherwise channels to one address share one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Retry() resumes; gRPC's own retries would only buffer what is sent.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetMaxReceiveMessageSize(64 << 20);
  // A new connection runs at full speed without first probing for bandwidth.
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  // Notices a server that vanished without closing the connection.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2'000);
  // Despite its name, the time allowed for connecting.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5'000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 2'000);
  if (!options.tls_server_name.empty()) {
    arguments.SetSslTargetNameOverride(options.tls_server_name);
  }
  return arguments;
}

// Whether the same call may work a moment later.
bool IsPassing(const absl::Status& failure) {
  if (absl::IsCancelled(failure)) return true;
  if (absl::IsUnavailable(failure)) {
    // The server has already retried its source.
    return !HasReason(failure, reason::kSourceUnavailable);
  }
  // gRPC and proxies also report a reset stream in these ways.
  return ReasonOf(failure).empty() &&
         (absl::IsInternal(failure) || absl::IsUnknown(failure));
}

bool HasOtherFiles(const absl::Status& failure) {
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
  ASSIGN_OR_RETURN(const auto credentials, ChannelCredentials(options));
  RETURN_IF_ERROR(CurrentToken(options).status());
  const std::vector<absl::string_view> entries = absl::StrSplit(addresses, ',');

  auto cluster = std::make_shared<Cluster>();
  cluster->options_ = options;
  if (options.connections == 0) {
    cluster->options_.connections =
        std::max<int>(entries.size(),
                      std::clamp(std::thread::hardware_concurrency(), 2U, 8U));
  }
  cluster->first_endpoint_ = std::random_device()() % entries.size();
  for (const absl::string_view entry : entries) {
    Endpoint& endpoint = cluster->endpoints_.emplace_back();
    endpoint.address = std::string(absl::StripAsciiWhitespace(entry));
    if (!IsAddress(endpoint.address)) {
      return Error(reason::kInvalidConfiguration, Quote(endpoint.address),
                   " is not a server address; write HOST:PORT or unix:PATH");
    }
    endpoint.sticky = grpc::CreateCustomChannel(
        endpoint.address, credentials, Arguments(options, "pick_first"));
    for (int lane = 0; lane < cluster->lanes(); ++lane) {
      endpoint.spreading.push_back(grpc::CreateCustomChannel(
          endpoint.address, credentials, Arguments(options, "round_robin")));
    }
  }
  return cluster;
}

std::vector<Cluster::Endpoint*> Cluster::Candidates(
    const Placement& placement) {
  if (placement.address.has_value()) return {&endpoints_[*placement.address]};
  std::vector<Endpoint*> sound;
  std::vector<Endpoint*> suspect;
  const int64_t now = absl::GetCurrentTimeNanos();
  for (size_t i = 0; i < endpoints_.size(); ++i) {
    Endpoint& endpoint = endpoints_[(first_endpoint_ + i) % endpoints_.size()];
    (endpoint.suspect_until > now ? suspect : sound).push_back(&endpoint);
  }
  if (!sound.empty()) {
    std::rotate(sound.begin(), sound.begin() + placement.lane % sound.size(),
                sound.end());
  }
  sound.insert(sound.end(), suspect.begin(), suspect.end());
  return sound;
}

absl::Status Cluster::GiveUp(const Endpoint& endpoint,
                             const absl::Status& failure) const {
  if (!ReasonOf(failure).empty()) return failure;
  return absl::UnavailableError(absl::StrCat(
      "no answer from ", Quote(endpoint.address),
      endpoints_.size() > 1 ? " or the other addresses" : "", " (",
      failure.message(), "); check that a server runs there and ",
      UsesTls(options_) ? "that it uses TLS and the certificates suit"
                        : "whether it needs TLS"));
}

absl::Status Cluster::Retry(const Placement& placement, const CallOptions& call,
                            Work work) {
  std::vector<Endpoint*> candidates = Candidates(placement);
  absl::Status refusal;
  absl::Time patience_ends = absl::InfiniteFuture();
  absl::Duration pause = kFirstPause;
  int rounds = 0;
  for (size_t turn = 0;;) {
    RETURN_IF_ERROR(CheckAlive(call));
    Endpoint& endpoint = *candidates[turn];
    Attempt attempt{.channel = placement.sticky
                                   ? endpoint.sticky
                                   : endpoint.spreading[placement.lane],
                    .options = call};
    ASSIGN_OR_RETURN(attempt.token, CurrentToken(options_));
    absl::Status status = work(attempt);
    if (attempt.answered || !ReasonOf(status).empty()) answered_ = true;
    if (status.ok()) return status;
    RETURN_IF_ERROR(CheckAlive(call));
    if (absl::IsDeadlineExceeded(status)) {
      // gRPC's clock, or the server's, was a moment ahead of ours.
      return Error(reason::kDeadlinePassed, status.message());
    }

    if ((placement.pinned || placement.searching) && HasOtherFiles(status)) {
      refusal = status;
      candidates.erase(candidates.begin() + turn);
      if (candidates.empty()) return refusal;
    } else if (IsPassing(status)) {
      endpoint.suspect_until = absl::ToUnixNanos(absl::Now() + kSuspicion);
      ++turn;
    } else {
      return status;
    }
    if (attempt.progressed || patience_ends == absl::InfiniteFuture()) {
      patience_ends = absl::Now() + options_.retry_for;
      pause = kFirstPause;
    }
    if (turn < candidates.size()) continue;

    if (placement.searching && !refusal.ok()) return refusal;
    const bool patient = answered_ || options_.wait_for_server;
    if (absl::Now() >= patience_ends ||
        (!patient && ++rounds == kRoundsWithoutAnswer)) {
      return refusal.ok() ? GiveUp(endpoint, status) : refusal;
    }
    Pause(pause, call);
    pause = std::min(2 * pause, kLongestPause);
    turn = 0;
  }
}

absl::Status Cluster::TryEach(const CallOptions& call, Work work) {
  absl::Status status;
  for (Endpoint* endpoint : Candidates({})) {
    if (!status.ok() && endpoint->suspect_until > absl::GetCurrentTimeNanos()) {
      break;
    }
    Attempt attempt{.channel = endpoint->spreading[0], .options = call};
    ASSIGN_OR_RETURN(attempt.token, CurrentToken(options_));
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
