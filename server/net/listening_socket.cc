#include "server/net/listening_socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {
namespace {

void SetOption(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof(value));
}

// Adds a socket to `result`. Returns zero, or the failure's errno.
int AddSocket(const sockaddr* address, socklen_t size,
              ListeningSockets& result) {
  Descriptor listener(socket(address->sa_family,
                             SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!listener.valid()) return errno;
  SetOption(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  SetOption(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // Accepted sockets inherit it.
  SetOption(listener, IPPROTO_TCP, TCP_NODELAY, 1);
  if (bind(listener.get(), address, size) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return errno;
  }
  result.sockets.push_back(std::move(listener));
  return 0;
}

// This and the next return why they failed, or nothing.
std::string ListenOnUnix(absl::string_view address, ListeningSockets& result) {
  std::string name;
  if (absl::ConsumePrefix(&address, "unix-abstract:")) {
    name = std::string(1, '\0').append(address.data(), address.size());
  } else {
    address = absl::StripPrefix(absl::StripPrefix(address, "unix:"), "//");
    name = result.path = std::string(address);
    // A killed server leaves its socket behind.
    if (std::error_code ignored; std::filesystem::is_socket(name, ignored))
      unlink(name.c_str());
  }
  sockaddr_un local = {.sun_family = AF_UNIX};
  if (name.empty() || name.size() >= sizeof(local.sun_path))
    return "the path is empty, or too long for a socket";
  name.copy(local.sun_path, name.size());
  const int error =
      AddSocket(reinterpret_cast<const sockaddr*>(&local),
                offsetof(sockaddr_un, sun_path) + name.size(), result);
  return error == 0 ? "" : std::generic_category().message(error);
}

std::string ListenOnIp(absl::string_view address, ListeningSockets& result) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == absl::string_view::npos ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port > UINT16_MAX) {
    return "it has no port";
  }
  const std::string host(
      absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found))
    return gai_strerror(error);
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found,
                                                             freeaddrinfo);
  int error = 0;
  // A hosts file may give one address twice.
  std::set<std::string> seen;
  for (; found != nullptr; found = found->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(found->ai_addr),
                      found->ai_addrlen)
             .second) {
      continue;
    }
    // The port lies at the same place in the addresses of both versions.
    in_port_t& field = reinterpret_cast<sockaddr_in*>(found->ai_addr)->sin_port;
    field = htons(port);
    error = AddSocket(found->ai_addr, found->ai_addrlen, result);
    if (error == 0) {
      getsockname(result.sockets.back().get(), found->ai_addr,
                  &found->ai_addrlen);
      port = ntohs(field);
    } else if (error != EAFNOSUPPORT && error != EADDRNOTAVAIL) {
      return std::generic_category().message(error);
    }
  }
  if (result.sockets.empty()) {
    // The machine has no IPv6.
    if (host != "::") return std::generic_category().message(error);
    return ListenOnIp(absl::StrCat("0.0.0.0:", port), result);
  }
  result.address = absl::StrCat(address.substr(0, colon), ":", port);
  return "";
}

}  // namespace

bool IsUnixAddress(absl::string_view address) {
  return absl::StartsWith(address, "unix:") ||
         absl::StartsWith(address, "unix-abstract:");
}

absl::StatusOr<ListeningSockets> ListenOn(absl::string_view address,
                                          absl::string_view flag) {
  ListeningSockets result = {.address = std::string(address)};
  const std::string failure = IsUnixAddress(address)
                                  ? ListenOnUnix(address, result)
                                  : ListenOnIp(address, result);
  if (failure.empty()) return result;
  return Error(reason::kInvalidConfiguration, "cannot listen on ",
               Quote(address), " (", failure, "); give ", flag,
               " a free HOST:PORT of this machine");
}

uint32_t PortOf(absl::string_view address) {
  uint32_t port = 0;
  return !IsUnixAddress(address) &&
                 absl::SimpleAtoi(address.substr(address.rfind(':') + 1), &port)
             ? port
             : 0;
}

std::string AddressText(const sockaddr_storage& address) {
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "";
  getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof(address),
              host, sizeof(host), port, sizeof(port),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return address.ss_family == AF_INET6 ? absl::StrCat("[", host, "]:", port)
                                       : absl::StrCat(host, ":", port);
}

}  // namespace loadstone
