#ifndef LOADSTONE_SERVER_HTTP_WIRE_H_
#define LOADSTONE_SERVER_HTTP_WIRE_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "server/http/message.h"

namespace loadstone::http {

// Turns the bytes of one connection into requests. Its limits are small, since
// a request is read before its token is checked.
class RequestParser {
 public:
  static constexpr size_t kMaxHeadBytes = 16 << 10;
  static constexpr size_t kMaxBodyBytes = 64 << 10;

  RequestParser();
  ~RequestParser();

  void Append(absl::string_view bytes);
  // The next request, or nothing if more bytes are needed. After an error the
  // connection must close. INVALID_REQUEST, LIMIT_EXCEEDED.
  absl::StatusOr<std::optional<Request>> Next();
  // Whether some bytes of a further request have arrived.
  bool has_partial_request() const;

 private:
  struct Parser;

  std::string unparsed_;
  std::unique_ptr<Parser> parser_;
};

// The status line and the headers, with the content's length. Bytes of a
// header's value that are not printable ASCII are escaped, so that no text can
// start another header.
std::string SerializeHead(const Response& response, bool keep_alive);

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_WIRE_H_
