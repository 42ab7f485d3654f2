#include "client/cpp/http_connection.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <map>
#include <utility>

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
constexpr int kWakeBytes = 256 << 10;

absl::Status CheckWait(absl::Time give_up_at, const CallOptions& call) {
  RETURN_IF_ERROR(CheckAlive(call));
  return absl::Now() < give_up_at ? absl::OkStatus()
                                  : absl::UnavailableError("timed out");
}

// A name may stand for many replicas, and for each of them in two families.
// They are sorted, since DNS may give them in another order each time.
const addrinfo& ChooseAddress(const addrinfo* found, uint32_t turn) {
  std::map<absl::string_view, const addrinfo*> all;
  std::map<absl::string_view, const addrinfo*> ipv4;
  for (; found != nullptr; found = found->ai_next) {
    const absl::string_view bytes(reinterpret_cast<const char*>(found->ai_addr),
                                  found->ai_addrlen);
    all[bytes] = found;
    if (found->ai_family == AF_INET) ipv4[bytes] = found;
  }
  const auto& choices = ipv4.empty() ? all : ipv4;
  return *std::next(choices.begin(), turn % choices.size())->second;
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
  const addrinfo& address = ChooseAddress(found, target.turn);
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
    const Target& target, const CallOptions& call) {
  ASSIGN_OR_RETURN(Descriptor peer, ConnectSocket(target, call));
  return std::unique_ptr<HttpConnection>(
      new HttpConnection(std::move(peer), target));
}

HttpConnection::HttpConnection(Descriptor socket, const Target& target)
    : stream_(std::move(socket), target.tls, target.server_name),
      authority_(absl::StrContains(target.host, ':')
                     ? absl::StrCat("[", target.host, "]:", target.port)
                     : absl::StrCat(target.host, ":", target.port)),
      opened_by_(getpid()),
      opened_at_(absl::Now()),
      buffer_(kReadAheadBytes, '\0') {}

bool HttpConnection::IsOursAndYoungerThan(absl::Duration age) const {
  return opened_by_ == getpid() && absl::Now() < opened_at_ + age;
}

absl::StatusOr<std::string> HttpConnection::Ask(absl::string_view method,
                                                const std::string& token,
                                                absl::string_view body,
                                                absl::Duration patience,
                                                const CallOptions& call) {
  patience_ = patience;
  call_ = &call;
  const std::string request = absl::StrCat(
      method, " /loadstone/v1/tensors HTTP/1.1\r\nHost: ", authority_,
      token.empty() ? "" : "\r\nAuthorization: Bearer ", token,
      "\r\nContent-Length: ", body.size(), "\r\n\r\n", body);
  RETURN_IF_ERROR(
      stream_.WriteAll(request, [&call, give_up_at = absl::Now() + patience] {
        return CheckWait(give_up_at, call);
      }));
  std::string head;
  while (!head.ends_with("\r\n\r\n")) {
    if (head.size() == kMaxHeadBytes)
      return absl::UnavailableError("its answer is not HTTP");
    head += '\0';
    RETURN_IF_ERROR(Read({&head.back(), 1}));
  }
  return head;
}

void HttpConnection::ExpectBody(uint64_t size) {
  expected_bytes_ = size - std::min<uint64_t>(size, unread_.size());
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
  // Waking for every packet costs as much CPU time as the copy does. But near
  // the answer's end, a wait for many bytes would never be over. The margin is
  // for bytes that TLS has already taken from the socket.
  const int wake_bytes = expected_bytes_ >= 2 * kWakeBytes ? kWakeBytes : 1;
  if (std::exchange(wake_bytes_, wake_bytes) != wake_bytes)
    stream_.WakeForAtLeast(wake_bytes);
  const auto may_wait = [this, give_up_at = absl::Now() + patience_] {
    return CheckWait(give_up_at, *call_);
  };
  ASSIGN_OR_RETURN(const size_t count, stream_.ReadSome(destination, may_wait));
  expected_bytes_ -= std::min<uint64_t>(expected_bytes_, count);
  return count;
}

}  // namespace loadstone::client
