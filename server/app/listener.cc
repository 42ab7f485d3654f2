#include "server/app/listener.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server_builder.h"
#include "server/grpc/credentials.h"

namespace loadstone {
namespace {

// Any other name could come to mean any address.
bool IsLocal(absl::string_view address) {
  const std::string host(address.substr(0, address.rfind(':')));
  in_addr ip{};
  if (inet_pton(AF_INET, host.c_str(), &ip) == 1)
    return ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET;
  return host == "localhost" || host == "[::1]" || IsUnixAddress(address);
}

// Reads `address` as gRPC does, to which 0.0.0.0 covers IPv6 too.
absl::StatusOr<ListeningSockets> ListenAsGrpc(absl::string_view address,
                                              absl::string_view flag) {
  address = absl::StripPrefix(absl::StripPrefix(address, "dns:"), "///");
  if (!absl::ConsumePrefix(&address, "0.0.0.0:"))
    return ListenOn(address, flag);
  ASSIGN_OR_RETURN(ListeningSockets listening,
                   ListenOn(absl::StrCat("[::]:", address), flag));
  listening.address.replace(0, listening.address.rfind(':'), "0.0.0.0");
  return listening;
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

Listener::Listener(const Resources& resources,
                   std::vector<std::string> services,
                   std::shared_ptr<grpc::ServerCredentials> credentials)
    : standard_(resources.memory, std::move(services)),
      credentials_(std::move(credentials)) {}

absl::StatusOr<std::unique_ptr<Listener>> Listener::ForCalls(
    const Options& options, const TlsKeys* tls, grpc::Service& service,
    const Resources& resources) {
  RETURN_IF_ERROR(CheckExposure(options, options.listen));
  ASSIGN_OR_RETURN(ListeningSockets listening,
                   ListenAsGrpc(options.listen, "--listen"));
  grpc::ServerBuilder builder;
  builder.RegisterService(&service);
  builder.SetMaxReceiveMessageSize(static_cast<int>(options.max_request_bytes));
  // Find peers that have vanished, and let clients do the same.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 120'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(
      GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
  std::unique_ptr<Listener> listener(new Listener(
      resources, {"loadstone.v1.ModelService"}, MakeServerCredentials(tls)));
  listener->Start(builder, std::move(listening), resources);
  return listener;
}

absl::StatusOr<std::unique_ptr<Listener>> Listener::ForProbes(
    const std::string& address, const Resources& resources) {
  ASSIGN_OR_RETURN(ListeningSockets listening,
                   ListenAsGrpc(address, "--health-listen"));
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(64 * kKiB);
  std::unique_ptr<Listener> listener(
      new Listener(resources, {}, grpc::InsecureServerCredentials()));
  listener->Start(builder, std::move(listening), resources);
  return listener;
}

void Listener::Start(grpc::ServerBuilder& builder, ListeningSockets listening,
                     const Resources& resources) {
  builder.RegisterService(&standard_);
  // See Decompress().
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  // Past this gRPC cancels streams at random. Calls give up in good order
  // before then, so it bounds only what is sent to calls that are not reading.
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(resources.memory.limit_bytes()));
  entrance_ = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      credentials_);
  server_ = builder.BuildAndStart();
  acceptor_ = std::make_unique<Acceptor>(
      std::move(listening),
      [this](int listener, int connection) {
        grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters
            parameters = {listener, connection};
        entrance_->HandleNewConnection(&parameters);
      },
      resources.free_descriptors);
}

void Listener::Shutdown(absl::Time deadline) {
  acceptor_ = nullptr;
  standard_.Stop();
  server_->Shutdown(absl::ToChronoTime(deadline));
}

}  // namespace loadstone
