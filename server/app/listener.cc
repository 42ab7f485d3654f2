#include "server/app/listener.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "grpc/health/v1/health.pb.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server_builder.h"
#include "server/grpc/credentials.h"

namespace loadstone {
namespace {

bool IsUnixSocket(absl::string_view address) {
  return absl::StartsWith(address, "unix:") ||
         absl::StartsWith(address, "unix-abstract:");
}

// Any other name could come to mean any address.
bool IsLocal(absl::string_view address) {
  const std::string host(address.substr(0, address.rfind(':')));
  in_addr ip{};
  if (inet_pton(AF_INET, host.c_str(), &ip) == 1)
    return ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET;
  return host == "localhost" || host == "[::1]" || IsUnixSocket(address);
}

absl::StatusOr<Listener> Start(
    grpc::ServerBuilder& builder, const std::string& address,
    std::shared_ptr<grpc::ServerCredentials> credentials) {
  // Otherwise a second server on the port would take half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  int port = 0;
  builder.AddListeningPort(address, credentials, &port);
  Listener listener = {std::move(credentials), builder.BuildAndStart(),
                       address};
  if (listener.server == nullptr) {
    return Error(reason::kInvalidConfiguration, "cannot listen on ",
                 Quote(address),
                 "; give a free HOST:PORT of this machine, or unix:PATH");
  }
  if (absl::EndsWith(address, ":0") && !IsUnixSocket(address)) {
    listener.address = absl::StrCat(absl::StripSuffix(address, "0"), port);
  }
  return listener;
}

void EnableStandardServices() {
  grpc::EnableDefaultHealthCheckService(true);
  google::protobuf::LinkMessageReflection<
      grpc::health::v1::HealthCheckRequest>();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
}

}  // namespace

absl::Status CheckExposure(const Options& options, const std::string& address) {
  const bool authenticated =
      !options.tokens_file.empty() || !options.tls.client_authorities.empty();
  if (!IsLocal(address) && !authenticated && !options.allow_unauthenticated) {
    return Error(
        reason::kInvalidConfiguration, "anybody who can reach ", Quote(address),
        " could use all that the server offers there; add --tokens-file or "
        "--tls-client-ca, or accept that with --allow-unauthenticated");
  }
  if (!IsLocal(address) && !options.tokens_file.empty() &&
      options.tls.certificate.empty()) {
    LogLine(LogLevel::kWarning, "tokens_in_plaintext")
        .Add("message",
             "add --tls-cert, unless a service mesh encrypts this port");
  }
  return absl::OkStatus();
}

absl::StatusOr<Listener> ListenForCalls(const Options& options,
                                        const TlsKeys* tls,
                                        grpc::Service& service) {
  RETURN_IF_ERROR(CheckExposure(options, options.listen));
  EnableStandardServices();
  grpc::ServerBuilder builder;
  builder.RegisterService(&service);
  builder.SetMaxReceiveMessageSize(static_cast<int>(options.max_request_bytes));
  // Bounds what gRPC buffers for all connections, and its reflection threads.
  builder.SetResourceQuota(grpc::ResourceQuota()
                               .Resize(kGiB + 2 * options.max_request_bytes)
                               .SetMaxThreads(64));
  // Find peers that have vanished, and let clients do the same.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 120'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(
      GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
  return Start(builder, options.listen, MakeServerCredentials(tls));
}

absl::StatusOr<Listener> ListenForProbes(const std::string& address) {
  EnableStandardServices();
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(64 * kKiB);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(8));
  return Start(builder, address, grpc::InsecureServerCredentials());
}

}  // namespace loadstone
