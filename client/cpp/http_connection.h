#ifndef LOADSTONE_CLIENT_CPP_HTTP_CONNECTION_H_
#define LOADSTONE_CLIENT_CPP_HTTP_CONNECTION_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "core/io/socket_stream.h"
#include "loadstone/options.h"

namespace loadstone::client {

// One request to /loadstone/v1/tensors on a server's HTTP port, and its answer.
// An HTTP library would copy the answer through a buffer of its own.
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
  };

  // Later waits for the server fail after `patience`. `call` must outlive the
  // result.
  static absl::StatusOr<std::unique_ptr<HttpConnection>> Open(
      const Target& target, absl::Duration patience, const CallOptions& call);

  // Returns the answer's status line and headers, each ending in CRLF.
  absl::StatusOr<std::string> Ask(absl::string_view method,
                                  const std::string& token,
                                  absl::string_view body);
  // Fills all of `destination` with the answer's next bytes.
  absl::Status Read(absl::Span<char> destination);

 private:
  HttpConnection(Descriptor socket, const Target& target,
                 absl::Duration patience, const CallOptions& call);

  absl::StatusOr<size_t> ReadSome(absl::Span<char> destination);

  SocketStream stream_;
  const std::string authority_;
  const absl::Duration patience_;
  const CallOptions& call_;
  // Small reads share one system call through this.
  std::string buffer_;
  absl::string_view unread_;
};

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_HTTP_CONNECTION_H_
