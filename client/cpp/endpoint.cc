#include "client/cpp/endpoint.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/support/channel_arguments.h"

namespace loadstone::client {
namespace {

constexpr absl::Duration kAvoidAfterFailure = absl::Seconds(10);
constexpr absl::Duration kReplacementTimeout = absl::Seconds(1);

bool HasHostName(absl::string_view address) {
  return !absl::StartsWith(address, "unix:") &&
         !absl::StartsWith(address, "[") &&
         absl::c_any_of(address, absl::ascii_isalpha);
}

}  // namespace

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

Endpoint::Endpoint(std::string address, const ClientOptions& options,
                   std::shared_ptr<grpc::ChannelCredentials> credentials)
    : address_(std::move(address)),
      options_(options),
      credentials_(std::move(credentials)),
      sticky_channel_(Open("pick_first")),
      http_(address_, options),
      lanes_(options.connections) {}

std::shared_ptr<grpc::Channel> Endpoint::LaneChannel(int lane,
                                                     absl::Time deadline) {
  Lane& state = lanes_[lane];
  const absl::Time now = absl::Now();
  {
    const std::scoped_lock lock(mutex_);
    if (state.channel != nullptr && now < state.replace_at)
      return state.channel;
    if (HasHostName(address_)) state.replace_at = now + options_.resolve_every;
    if (state.channel == nullptr) return state.channel = Open("round_robin");
  }
  // The old channel stays unless the new one connects, so that an outage of DNS
  // does not cut off servers that still answer.
  std::shared_ptr<grpc::Channel> replacement = Open("round_robin");
  const bool connected = replacement->WaitForConnected(
      absl::ToChronoTime(std::min(now + kReplacementTimeout, deadline)));
  const std::scoped_lock lock(mutex_);
  if (connected) state.channel.swap(replacement);
  return state.channel;
}

void Endpoint::NoteFailure() {
  const std::scoped_lock lock(mutex_);
  failed_at_ = absl::Now();
}

bool Endpoint::FailedRecently() const {
  const std::scoped_lock lock(mutex_);
  return absl::Now() < failed_at_ + kAvoidAfterFailure;
}

std::shared_ptr<grpc::Channel> Endpoint::Open(
    const char* balancing_policy) const {
  grpc::ChannelArguments arguments;
  arguments.SetLoadBalancingPolicyName(balancing_policy);
  // Otherwise channels to one address share one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Cluster::Retry() resumes; gRPC's own retries would only buffer what is
  // sent.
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
  if (!options_.tls_server_name.empty()) {
    arguments.SetSslTargetNameOverride(options_.tls_server_name);
  }
  return grpc::CreateCustomChannel(address_, credentials_, arguments);
}

}  // namespace loadstone::client
