#ifndef LOADSTONE_CORE_IO_SOCKET_STREAM_H_
#define LOADSTONE_CORE_IO_SOCKET_STREAM_H_

#include <openssl/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/io/descriptor.h"

namespace loadstone {

// The bytes of a connection, with or without TLS. One thread reads
// and writes; Shutdown() and PeerLeft() are for any thread.
class SocketStream {
 public:
  // Asked before each short wait for the peer. An error ends the call with it.
  using MayWait = absl::FunctionRef<absl::Status()>;

  // `socket` does not block. `tls` is null for plaintext. A client gives the
  // name or IP address that the server's certificate must have.
  SocketStream(Descriptor socket, SSL_CTX* tls,
               const std::string& server_name = "");
  SocketStream(const SocketStream&) = delete;
  SocketStream& operator=(const SocketStream&) = delete;

  bool uses_tls() const { return tls_ != nullptr; }

  // Each moves at least one byte, and returns the count. CALL_CANCELLED if the
  // connection has ended.
  absl::StatusOr<size_t> ReadSome(absl::Span<char> buffer, MayWait may_wait);
  absl::StatusOr<size_t> WriteSome(absl::string_view bytes, MayWait may_wait);
  // As WriteSome(), from a file and without a copy. Not for TLS. The process
  // must ignore SIGPIPE.
  absl::StatusOr<size_t> SendFileSome(const Descriptor& file, uint64_t offset,
                                      uint64_t length, MayWait may_wait);

  // Repeats WriteSome() until all of `bytes` have gone.
  absl::Status WriteAll(absl::string_view bytes, MayWait may_wait);

  // Lets a read that must wait sleep until this many bytes have arrived, the
  // connection has ended, or its short wait is over.
  void WakeForAtLeast(int bytes) const;

  // Tells the peer that nothing more is coming.
  void FinishWriting();
  // Ends the connection, and with it any wait.
  void Shutdown() const;
  bool PeerLeft() const;

 private:
  // Repeats `attempt`, a read or write that returns as they do, until it moves
  // bytes. Without TLS, `events` is what it waits for.
  absl::StatusOr<size_t> Transfer(absl::FunctionRef<ssize_t()> attempt,
                                  int events, MayWait may_wait);

  Descriptor socket_;
  const std::unique_ptr<SSL, void (*)(SSL*)> tls_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_IO_SOCKET_STREAM_H_
