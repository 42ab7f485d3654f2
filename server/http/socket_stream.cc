#include "server/http/socket_stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <new>
#include <utility>

#include "core/base/status.h"

namespace loadstone::http {

SocketStream::SocketStream(Descriptor socket, SSL_CTX* tls)
    : socket_(std::move(socket)),
      tls_(tls == nullptr ? nullptr : SSL_new(tls), SSL_free) {
  if (tls == nullptr) return;
  if (tls_ == nullptr || SSL_set_fd(tls_.get(), socket_.get()) != 1)
    throw std::bad_alloc();
  SSL_set_mode(tls_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  // The first read makes the handshake.
  SSL_set_accept_state(tls_.get());
}

absl::StatusOr<size_t> SocketStream::ReadSome(absl::Span<char> buffer,
                                              MayWait may_wait) {
  return Transfer(
      [&]() -> ssize_t {
        return tls_ ? SSL_read(tls_.get(), buffer.data(),
                               static_cast<int>(buffer.size()))
                    : recv(socket_.get(), buffer.data(), buffer.size(), 0);
      },
      POLLIN, may_wait);
}

absl::StatusOr<size_t> SocketStream::WriteSome(absl::string_view bytes,
                                               MayWait may_wait) {
  const int size = static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX));
  return Transfer(
      [&]() -> ssize_t {
        return tls_ ? SSL_write(tls_.get(), bytes.data(), size)
                    : send(socket_.get(), bytes.data(), size, MSG_NOSIGNAL);
      },
      POLLOUT, may_wait);
}

absl::StatusOr<size_t> SocketStream::Transfer(
    absl::FunctionRef<ssize_t()> attempt, int events, MayWait may_wait) {
  constexpr int kWaitMilliseconds = 100;
  while (true) {
    // SSL_get_error() would report an earlier failure of this thread.
    if (tls_) ERR_clear_error();
    const ssize_t count = attempt();
    if (count > 0) return count;
    bool would_block = count < 0 && (errno == EAGAIN || errno == EINTR);
    if (tls_) {
      const int error = SSL_get_error(tls_.get(), static_cast<int>(count));
      would_block =
          error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
      events = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    }
    if (!would_block)
      return Error(reason::kCallCancelled, "the connection has ended");
    pollfd ready = {.fd = socket_.get(),
                    .events = static_cast<int16_t>(events)};
    do {
      RETURN_IF_ERROR(may_wait());
    } while (poll(&ready, 1, kWaitMilliseconds) == 0);
  }
}

void SocketStream::FinishWriting() {
  if (tls_ && SSL_is_init_finished(tls_.get())) SSL_shutdown(tls_.get());
  shutdown(socket_.get(), SHUT_WR);
}

void SocketStream::Shutdown() const { shutdown(socket_.get(), SHUT_RDWR); }

bool SocketStream::PeerLeft() const {
  pollfd ended = {.fd = socket_.get(), .events = POLLRDHUP};
  return poll(&ended, 1, /*timeout=*/0) > 0;
}

}  // namespace loadstone::http
