#include "core/io/socket_stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <new>
#include <utility>

#include "core/base/status.h"

namespace loadstone {
namespace {

// OpenSSL's own way to write to a socket raises SIGPIPE, which would end a
// program that uses our client library. The BIO's data is the Descriptor.
const BIO_METHOD* QuietSocketWriter() {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "quiet socket");
    BIO_meth_set_write(method, [](BIO* bio, const char* bytes, int size) {
      const auto* socket = static_cast<const Descriptor*>(BIO_get_data(bio));
      const ssize_t count = send(socket->get(), bytes, size, MSG_NOSIGNAL);
      BIO_clear_retry_flags(bio);
      if (count < 0 && BIO_sock_should_retry(-1)) BIO_set_retry_write(bio);
      return static_cast<int>(count);
    });
    BIO_meth_set_ctrl(method, [](BIO*, int command, auto, void*) {
      return int64_t{command == BIO_CTRL_FLUSH};
    });
    return method;
  }();
  return kMethod;
}

}  // namespace

SocketStream::SocketStream(Descriptor socket, SSL_CTX* tls,
                           const std::string& server_name)
    : socket_(std::move(socket)),
      tls_(tls == nullptr ? nullptr : SSL_new(tls), SSL_free) {
  if (tls == nullptr) return;
  if (tls_ == nullptr || SSL_set_rfd(tls_.get(), socket_.get()) != 1)
    throw std::bad_alloc();
  BIO* const writer = BIO_new(QuietSocketWriter());
  if (writer == nullptr) throw std::bad_alloc();
  BIO_set_data(writer, &socket_);
  SSL_set0_wbio(tls_.get(), writer);
  SSL_set_mode(tls_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  // The first read or write makes the handshake.
  if (server_name.empty()) {
    SSL_set_accept_state(tls_.get());
    return;
  }
  SSL_set_connect_state(tls_.get());
  SSL_set_verify(tls_.get(), SSL_VERIFY_PEER, nullptr);
  if (SSL_set1_host(tls_.get(), server_name.c_str()) != 1)
    throw std::bad_alloc();
  // A proxy may route by this name. RFC 6066 allows no IP address there.
  if (X509_VERIFY_PARAM_get0_host(SSL_get0_param(tls_.get()), 0) != nullptr)
    SSL_set_tlsext_host_name(tls_.get(), server_name.c_str());
}

absl::StatusOr<size_t> SocketStream::ReadSome(absl::Span<char> buffer,
                                              MayWait may_wait) {
  const int size = static_cast<int>(std::min<size_t>(buffer.size(), INT_MAX));
  return Transfer(
      [&]() -> ssize_t {
        return tls_ ? SSL_read(tls_.get(), buffer.data(), size)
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

absl::StatusOr<size_t> SocketStream::SendFileSome(const Descriptor& file,
                                                  uint64_t offset,
                                                  uint64_t length,
                                                  MayWait may_wait) {
  auto position = static_cast<off_t>(offset);
  return Transfer(
      [&] { return sendfile(socket_.get(), file.get(), &position, length); },
      POLLOUT, may_wait);
}

absl::Status SocketStream::WriteAll(absl::string_view bytes, MayWait may_wait) {
  while (!bytes.empty()) {
    ASSIGN_OR_RETURN(const size_t count, WriteSome(bytes, may_wait));
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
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
    RETURN_IF_ERROR(may_wait());
    poll(&ready, 1, kWaitMilliseconds);
  }
}

void SocketStream::WakeForAtLeast(int bytes) const {
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof(bytes));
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

}  // namespace loadstone
