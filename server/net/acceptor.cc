#include "server/net/acceptor.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/context.h"
#include "server/telemetry/log.h"

namespace loadstone {

Acceptor::Acceptor(ListeningSockets listening, Handler handle,
                   std::function<void()> free_descriptors)
    : listening_(std::move(listening)),
      handle_(std::move(handle)),
      free_descriptors_(std::move(free_descriptors)),
      thread_([this] { Run(); }) {}

Acceptor::~Acceptor() {
  stopping_ = true;
  thread_.join();
  if (!listening_.path.empty()) unlink(listening_.path.c_str());
}

void Acceptor::Run() {
  std::vector<pollfd> listeners;
  listeners.reserve(listening_.sockets.size());
  for (const Descriptor& socket : listening_.sockets)
    listeners.push_back({.fd = socket.get(), .events = POLLIN});
  absl::Time failing_since = absl::InfiniteFuture();
  while (!stopping_) {
    poll(listeners.data(), listeners.size(), /*timeout=*/50);
    int shortage = 0;
    for (const pollfd& listener : listeners) {
      if (listener.revents == 0) continue;
      const int connection =
          accept4(listener.fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
      if (connection >= 0) {
        handle_(listener.fd, connection);
      } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS ||
                 errno == ENOMEM) {
        shortage = errno;
      }
    }
    if (shortage == 0) {
      failing_since = absl::InfiniteFuture();
      accepting_ = true;
      continue;
    }
    failing_since = std::min(failing_since, absl::Now());
    if (absl::Now() - failing_since > absl::Seconds(1) &&
        accepting_.exchange(false)) {
      LogLine(LogLevel::kError, "cannot_accept")
          .Add("address", listening_.address)
          .Add("error", std::generic_category().message(shortage));
    }
    free_descriptors_();
    absl::SleepFor(kPollInterval);
  }
}

}  // namespace loadstone
