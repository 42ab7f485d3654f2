#ifndef LOADSTONE_SERVER_NET_LISTENING_SOCKET_H_
#define LOADSTONE_SERVER_NET_LISTENING_SOCKET_H_

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/io/descriptor.h"

namespace loadstone {

// Non-blocking sockets that listen on one address.
struct ListeningSockets {
  // One for each of the host's IP addresses. Never empty.
  std::vector<Descriptor> sockets;
  // As it was given, but with the port that was chosen in place of 0.
  std::string address;
  // The file of a Unix socket, or empty.
  std::string path;
};

// Whether `address` is unix:PATH or unix-abstract:NAME.
bool IsUnixAddress(absl::string_view address);

// Listens on a Unix address or on HOST:PORT, where [::] means every address of
// both IP versions. INVALID_CONFIGURATION, which names `flag`.
absl::StatusOr<ListeningSockets> ListenOn(absl::string_view address,
                                          absl::string_view flag);

// Of an address that ListenOn() gave; zero for a Unix address.
uint32_t PortOf(absl::string_view address);

// As IP:PORT, with an IPv6 address in brackets.
std::string AddressText(const sockaddr_storage& address);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_NET_LISTENING_SOCKET_H_
