#include "server/http/http_server.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <exception>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "server/http/connection.h"
#include "server/telemetry/log.h"

namespace loadstone::http {
namespace {

void SetOption(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof(value));
}

// As IP:PORT, with an IPv6 address in brackets.
std::string AddressText(const sockaddr_storage& address) {
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "";
  getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof(address),
              host, sizeof(host), port, sizeof(port),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return address.ss_family == AF_INET6 ? absl::StrCat("[", host, "]:", port)
                                       : absl::StrCat(host, ":", port);
}

absl::StatusOr<Descriptor> OpenListener(absl::string_view address) {
  const auto unusable = [address](absl::string_view cause) {
    return Error(reason::kInvalidConfiguration, "cannot listen on ",
                 Quote(address), " (", cause,
                 "); give --http-listen a free HOST:PORT of this machine");
  };
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == absl::string_view::npos ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port > UINT16_MAX) {
    return unusable("it has no port");
  }
  const std::string host(
      absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(host.c_str(), absl::StrCat(port).c_str(), &hints, &found))
    return unusable(gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found,
                                                             freeaddrinfo);

  Descriptor listener(
      socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // As for gRPC, [::] means every address, also on a host without IPv6.
  if (!listener.valid() && host == "::")
    return OpenListener(absl::StrCat("0.0.0.0:", port));
  SetOption(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  SetOption(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // Accepted sockets inherit it. A head and its body are written apart.
  SetOption(listener, IPPROTO_TCP, TCP_NODELAY, 1);
  if (bind(listener.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return unusable(std::generic_category().message(errno));
  }
  return listener;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Listen(const Options& options,
                                                       RequestGate& gate,
                                                       const Backend& backend) {
  ASSIGN_OR_RETURN(Descriptor listener, OpenListener(options.address));
  return std::unique_ptr<Server>(
      new Server(options, gate, backend, std::move(listener)));
}

Server::Server(const Options& options, RequestGate& gate,
               const Backend& backend, Descriptor listener)
    : options_(options),
      gate_(gate),
      backend_(backend),
      listener_(std::move(listener)) {
  sockaddr_storage bound = {};
  socklen_t size = sizeof(bound);
  getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  address_ = AddressText(bound);
  acceptor_ = std::thread([this] { Run(); });
}

Server::~Server() {
  draining_ = true;
  if (acceptor_.joinable()) acceptor_.join();
}

void Server::BeginDrain(absl::Time deadline) {
  drain_deadline_ = deadline;
  draining_ = true;
}

void Server::Run() {
  while (!draining_) {
    pollfd incoming = {.fd = listener_.get(), .events = POLLIN};
    const bool called = poll(&incoming, 1, /*timeout=*/100) > 0;
    RemoveFinished();
    if (called) Accept();
  }
  listener_ = Descriptor();
  for (const auto& connection : connections_) connection->CloseWhenIdle();
  while (!connections_.empty() && absl::Now() < drain_deadline_) {
    absl::SleepFor(kPollInterval);
    RemoveFinished();
  }
  for (const auto& connection : connections_) connection->Abort();
  connections_.clear();
}

void Server::Accept() {
  // The caller waits in the listener's queue until there is room. Closed
  // connections count until their threads have ended, which is soon.
  if (connections_.size() >= options_.max_connections) {
    absl::SleepFor(CloseLongestIdle() ? absl::Milliseconds(1) : kPollInterval);
    return;
  }
  sockaddr_storage peer = {};
  socklen_t size = sizeof(peer);
  Descriptor socket(accept4(listener_.get(), reinterpret_cast<sockaddr*>(&peer),
                            &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket.valid()) {
    if (errno == EAGAIN || errno == ECONNABORTED) return;
    // The process is out of descriptors or memory.
    CloseLongestIdle();
    absl::SleepFor(kPollInterval);
    return;
  }
  try {
    const std::shared_ptr<SSL_CTX> tls =
        options_.tls == nullptr ? nullptr : options_.tls->context();
    connections_.push_back(std::make_unique<Connection>(
        gate_, backend_, std::move(socket), tls.get(), AddressText(peer)));
  } catch (const std::exception& error) {
    LogLine(LogLevel::kWarning, "connection_failed").Add("error", error.what());
  }
}

bool Server::CloseLongestIdle() {
  // A client that has just connected, or just had its response, is about to
  // send a request.
  absl::Time earliest = absl::Now() - absl::Milliseconds(100);
  Connection* longest = nullptr;
  for (const auto& connection : connections_) {
    if (const absl::Time since = connection->idle_since(); since < earliest) {
      earliest = since;
      longest = connection.get();
    }
  }
  if (longest != nullptr) longest->CloseWhenIdle();
  return longest != nullptr;
}

void Server::RemoveFinished() {
  connections_.remove_if(
      [](const auto& connection) { return connection->finished(); });
}

}  // namespace loadstone::http
