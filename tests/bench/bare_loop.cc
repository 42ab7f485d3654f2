// The socket's limit: a file sent by sendfile() and received straight into
// memory, with no protocol.

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "core/base/status.h"
#include "core/io/descriptor.h"
#include "tests/bench/contender.h"

namespace loadstone::bench {
namespace {

struct Share {
  off_t begin;
  off_t end;
};

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(port),
          .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

void SendShares(const Descriptor& peer, const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY));
  Share share = {};
  while (recv(peer.get(), &share, sizeof(share), MSG_WAITALL) > 0) {
    while (sendfile(peer.get(), file.get(), &share.begin,
                    share.end - share.begin) > 0) {
    }
  }
}

// A failure leaves zeros, which the digest shows.
void ReceiveShare(const Descriptor& peer, Share share, char* memory) {
  send(peer.get(), &share, sizeof(share), 0);
  for (ssize_t count = 1; count > 0 && share.begin < share.end;
       share.begin += count) {
    count = recv(peer.get(), memory + share.begin, share.end - share.begin,
                 MSG_WAITALL);
  }
}

}  // namespace

absl::Status ServeBare(Arguments arguments) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = Loopback(0);
  socklen_t size = sizeof(address);
  auto* const any = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener, any, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, any, &size) != 0) {
    return SystemError(errno, "listen");
  }
  std::thread([listener, path = arguments[0]] {
    while (true) {
      std::thread(SendShares, Descriptor(accept(listener, nullptr, nullptr)),
                  path)
          .detach();
    }
  }).detach();
  std::cout << ntohs(address.sin_port) << '\n' << std::flush;
  std::cin.get();
  return absl::OkStatus();
}

absl::Status StreamBare(Arguments arguments) {
  const sockaddr_in address = Loopback(std::stoi(arguments[0]));
  const auto size =
      static_cast<off_t>(std::filesystem::file_size(arguments[1]));
  const int lanes = std::stoi(arguments[2]);
  std::vector<Descriptor> peers;
  for (int lane = 0; lane < lanes; ++lane) {
    const int peer = peers.emplace_back(socket(AF_INET, SOCK_STREAM, 0)).get();
    if (connect(peer, reinterpret_cast<const sockaddr*>(&address),
                sizeof(address)) != 0) {
      return SystemError(errno, "connect");
    }
  }
  const absl::Span<char> memory = ReadyMemory(size);
  return Compete([&](Stopwatch& stopwatch) -> absl::StatusOr<uint64_t> {
    std::fill(memory.begin(), memory.end(), 0);
    RETURN_IF_ERROR(stopwatch.Time([&] {
      std::vector<std::jthread> threads;
      threads.reserve(lanes);
      for (int lane = 0; lane < lanes; ++lane) {
        threads.emplace_back(
            ReceiveShare, std::cref(peers[lane]),
            Share{size * lane / lanes, size * (lane + 1) / lanes},
            memory.data());
      }
      return absl::OkStatus();
    }));
    return TensorDigest("", memory);
  });
}

}  // namespace loadstone::bench
