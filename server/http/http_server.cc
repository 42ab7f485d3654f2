#include "server/http/http_server.h"

#include <sys/socket.h>

#include <cstdint>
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
      new Server(options, gate, backend, std::move(listening)));
}

Server::Server(const Options& options, RequestGate& gate,
               const Backend& backend, ListeningSockets listening)
    : options_(options),
      gate_(gate),
      backend_(backend),
      address_(listening.address),
      acceptor_(std::make_unique<Acceptor>(
          std::move(listening),
          [this](int, int socket) { Accept(Descriptor(socket)); },
          [this] { FreeDescriptors(); })),
      keeper_([this] { KeepConnections(); }) {}

Server::~Server() {
  if (!draining_.HasBeenNotified()) draining_.Notify();
  if (keeper_.joinable()) keeper_.join();
}

void Server::BeginDrain(absl::Time deadline) {
  drain_deadline_ = deadline;
  draining_.Notify();
}

void Server::KeepConnections() {
  while (!draining_.WaitForNotificationWithTimeout(absl::Milliseconds(100)))
    RemoveFinished();
  acceptor_.reset();
  for (const auto& connection : connections_) connection->CloseWhenIdle();
  while (RemoveFinished() > 0 && absl::Now() < drain_deadline_)
    absl::SleepFor(kPollInterval);
  for (const auto& connection : connections_) connection->Abort();
  connections_.clear();
}

void Server::Accept(Descriptor socket) {
  // This caller waits here until there is room, and later ones in the
  // listeners' queues. Closed connections count until their threads have ended,
  // which is soon.
  while (RemoveFinished() >= options_.max_connections) {
    const absl::Duration pause =
        CloseLongestUnused() ? absl::Milliseconds(1) : kPollInterval;
    if (draining_.WaitForNotificationWithTimeout(pause)) return;
  }
  sockaddr_storage peer = {};
  socklen_t size = sizeof(peer);
  getpeername(socket.get(), reinterpret_cast<sockaddr*>(&peer), &size);
  try {
    const std::shared_ptr<SSL_CTX> tls =
        options_.tls == nullptr ? nullptr : options_.tls->context();
    auto connection = std::make_unique<Connection>(
        gate_, backend_, std::move(socket), tls.get(), AddressText(peer));
    const absl::MutexLock lock(&mutex_);
    connections_.push_back(std::move(connection));
  } catch (const std::exception& error) {
    LogLine(LogLevel::kWarning, "connection_failed").Add("error", error.what());
  }
}

void Server::FreeDescriptors() {
  if (!backend_.loader.cache().EvictIdle(UINT64_MAX)) CloseLongestUnused();
}

bool Server::CloseLongestUnused() {
  // A client that has just connected, or just had its response, is about to
  // send a request.
  absl::Time earliest = absl::Now() - absl::Milliseconds(100);
  Connection* longest = nullptr;
  const absl::MutexLock lock(&mutex_);
  for (const auto& connection : connections_) {
    if (const absl::Time since = connection->unused_since(); since < earliest) {
      earliest = since;
      longest = connection.get();
    }
  }
  if (longest != nullptr) longest->Abort();
  return longest != nullptr;
}

size_t Server::RemoveFinished() {
  const absl::MutexLock lock(&mutex_);
  connections_.remove_if(
      [](const auto& connection) { return connection->finished(); });
  return connections_.size();
}

}  // namespace loadstone::http
