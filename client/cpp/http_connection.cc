#include "client/cpp/http_connection.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/cpp/errors.h"
#include "core/base/status.h"

namespace loadstone::client {
namespace {

constexpr absl::Duration kConnectTime = absl::Seconds(1);
constexpr size_t kReadAheadBytes = 32 << 10;
constexpr size_t kMaxHeadBytes = 16 << 10;

absl::Status CheckWait(absl::Time give_up_at, const CallOptions& call) {
  RETURN_IF_ERROR(CheckAlive(call));
  return absl::Now() < give_up_at ? absl::OkStatus()
                                  : absl::UnavailableError("timed out");
}

// A name may stand for many replicas, and for each of them in two families.
const addrinfo& ChooseAddress(const addrinfo* found) {
  std::vector<const addrinfo*> all;
  std::vector<const addrinfo*> ipv4;
  for (; found != nullptr; found = found->ai_next) {
    all.push_back(found);
    if (found->ai_family == AF_INET) ipv4.push_back(found);
  }
  const auto& choices = ipv4.empty() ? all : ipv4;
  return *choices[std::random_device()() % choices.size()];
}

absl::StatusOr<Descriptor> ConnectSocket(const HttpConnection::Target& target,
                                         const CallOptions& call) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(target.host.c_str(), absl::StrCat(target.port).c_str(),
                      &hints, &found)) {
    return absl::UnavailableError(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found,
                                                             freeaddrinfo);
  const addrinfo& address = ChooseAddress(found);
  Descriptor peer(
      socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(peer.get(), address.ai_addr, address.ai_addrlen) != 0 &&
      errno != EINPROGRESS) {
    return SystemError(errno, "connect");
  }
  const absl::Time give_up_at = absl::Now() + kConnectTime;
  pollfd connected = {.fd = peer.get(), .events = POLLOUT};
  while (poll(&connected, 1, /*timeout=*/50) <= 0)
    RETURN_IF_ERROR(CheckWait(give_up_at, call));
  int error = 0;
  socklen_t size = sizeof(error);
  getsockopt(peer.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return SystemError(error, "connect");
  return peer;
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpConnection>> HttpConnection::Open(
    const Target& target, absl::Duration patience, const CallOptions& call) {
  ASSIGN_OR_RETURN(Descriptor peer, ConnectSocket(target, call));
  return std::unique_ptr<HttpConnection>(
      new HttpConnection(std::move(peer), target, patience, call));
}

HttpConnection::HttpConnection(Descriptor socket, const Target& target,
                               absl::Duration patience, const CallOptions& call)
    : stream_(std::move(socket), target.tls, target.server_name),
      authority_(absl::StrContains(target.host, ':')
                     ? absl::StrCat("[", target.host, "]:", target.port)
                     : absl::StrCat(target.host, ":", target.port)),
      patience_(patience),
      call_(call),
      buffer_(kReadAheadBytes, '\0') {}

absl::StatusOr<std::string> HttpConnection::Ask(absl::string_view method,
                                                const std::string& token,
                                                absl::string_view body) {
  const std::string request = absl::StrCat(
      method, " /loadstone/v1/tensors HTTP/1.1\r\nHost: ", authority_,
      token.empty() ? "" : "\r\nAuthorization: Bearer ", token,
      "\r\nConnection: close\r\nContent-Length: ", body.size(), "\r\n\r\n",
      body);
  const auto may_wait = [this, give_up_at = absl::Now() + patience_] {
    return CheckWait(give_up_at, call_);
  };
  for (absl::string_view rest = request; !rest.empty();) {
    ASSIGN_OR_RETURN(const size_t count, stream_.WriteSome(rest, may_wait));
    rest.remove_prefix(count);
  }
  std::string head;
  while (!head.ends_with("\r\n\r\n")) {
    if (head.size() == kMaxHeadBytes)
      return absl::UnavailableError("its answer is not HTTP");
    head += '\0';
    RETURN_IF_ERROR(Read({&head.back(), 1}));
  }
  // Waking for every packet costs as much CPU time as the copy does.
  stream_.WakeForAtLeast(256 << 10);
  return head;
}

absl::Status HttpConnection::Read(absl::Span<char> destination) {
  while (!destination.empty()) {
    if (unread_.empty() && destination.size() >= kReadAheadBytes / 2) {
      ASSIGN_OR_RETURN(const size_t count, ReadSome(destination));
      destination.remove_prefix(count);
      continue;
    }
    if (unread_.empty()) {
      ASSIGN_OR_RETURN(const size_t count, ReadSome(absl::MakeSpan(buffer_)));
      unread_ = {buffer_.data(), count};
    }
    const size_t count = unread_.copy(destination.data(), destination.size());
    unread_.remove_prefix(count);
    destination.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> HttpConnection::ReadSome(absl::Span<char> destination) {
  return stream_.ReadSome(destination,
                          [this, give_up_at = absl::Now() + patience_] {
                            return CheckWait(give_up_at, call_);
                          });
}

}  // namespace loadstone::client
