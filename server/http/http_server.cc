#include "server/http/http_server.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <exception>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/http/connection.h"
#include "server/net/listening_socket.h"
#include "server/telemetry/log.h"

namespace loadstone::http {

absl::StatusOr<std::unique_ptr<Server>> Server::Listen(const Options& options,
                                                       RequestGate& gate,
                                                       const Backend& backend) {
  ASSIGN_OR_RETURN(ListeningSockets listening,
                   ListenOn(options.address, "--http-listen"));
  return std::unique_ptr<Server>(
      new Server(options, gate, backend, std::move(listening.sockets[0])));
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
    absl::SleepFor(CloseLongestUnused() ? absl::Milliseconds(1)
                                        : kPollInterval);
    return;
  }
  sockaddr_storage peer = {};
  socklen_t size = sizeof(peer);
  Descriptor socket(accept4(listener_.get(), reinterpret_cast<sockaddr*>(&peer),
                            &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket.valid()) {
    if (errno == EAGAIN || errno == ECONNABORTED) return;
    // The process is out of descriptors or memory.
    if (!backend_.FreeDescriptorsAfter(SystemError(errno, "accept")))
      CloseLongestUnused();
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

bool Server::CloseLongestUnused() {
  // A client that has just connected, or just had its response, is about to
  // send a request.
  absl::Time earliest = absl::Now() - absl::Milliseconds(100);
  Connection* longest = nullptr;
  for (const auto& connection : connections_) {
    if (const absl::Time since = connection->unused_since(); since < earliest) {
      earliest = since;
      longest = connection.get();
    }
  }
  if (longest != nullptr) longest->Abort();
  return longest != nullptr;
}

void Server::RemoveFinished() {
  connections_.remove_if(
      [](const auto& connection) { return connection->finished(); });
}

}  // namespace loadstone::http
