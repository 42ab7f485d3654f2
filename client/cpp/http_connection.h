#ifndef LOADSTONE_CLIENT_CPP_HTTP_CONNECTION_H_
#define LOADSTONE_CLIENT_CPP_HTTP_CONNECTION_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "core/io/socket_stream.h"
#include "loadstone/options.h"

namespace loadstone::client {

// Requests to /loadstone/v1/tensors on a server's HTTP port, one after another.
// An HTTP library would copy each answer through a buffer of its own.
//
// A failure is CALL_CANCELLED if the connection ended or the call was stopped.
class HttpConnection {
 public:
  struct Target {
    std::string host;
    int port = 0;
    // Null for plaintext.
    SSL_CTX* tls = nullptr;
    // The name that the server's certificate must have.
    std::string server_name;
    // Consecutive turns reach different addresses of `host`, if it has several.
    uint32_t turn = 0;
  };

  static absl::StatusOr<std::unique_ptr<HttpConnection>> Open(
      const Target& target, const CallOptions& call);

  // Whether this process opened it less than `age` ago. After a fork, two
  // processes on one connection would get each other's bytes.
  bool IsOursAndYoungerThan(absl::Duration age) const;

  // Returns the answer's status line and headers, each ending in CRLF. The last
  // answer must have been read whole. Until this one has, `call` must live, and
  // each wait for the server fails after `patience`.
  absl::StatusOr<std::string> Ask(absl::string_view method,
                                  const std::string& token,
                                  absl::string_view body,
                                  absl::Duration patience,
                                  const CallOptions& call);
  // Says how long the answer's body is, so that reading it wakes less often.
  void ExpectBody(uint64_t size);
  // Fills all of `destination` with the answer's next bytes.
  absl::Status Read(absl::Span<char> destination);

 private:
  HttpConnection(Descriptor socket, const Target& target);

  absl::StatusOr<size_t> ReadSome(absl::Span<char> destination);

  SocketStream stream_;
  const std::string authority_;
  const pid_t opened_by_;
  const absl::Time opened_at_;
  // Small reads share one system call through this.
  std::string buffer_;
  absl::string_view unread_;
  // How many bytes must arrive to end a wait.
  int wake_bytes_ = 1;

  // These are of the current request.
  absl::Duration patience_;
  const CallOptions* call_ = nullptr;
  // The body's bytes that are yet to be taken from `stream_`, if known.
  uint64_t expected_bytes_ = 0;
};

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_HTTP_CONNECTION_H_
