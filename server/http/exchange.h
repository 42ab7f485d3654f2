#ifndef LOADSTONE_SERVER_HTTP_EXCHANGE_H_
#define LOADSTONE_SERVER_HTTP_EXCHANGE_H_

#include <string>

#include "absl/status/status.h"
#include "core/io/socket_stream.h"
#include "server/http/message.h"
#include "server/http/response_sender.h"
#include "server/http/route.h"
#include "server/request/backend.h"
#include "server/request/request_gate.h"

namespace loadstone::http {

// One request and its response, taken through the gate as a gRPC call is.
class Exchange {
 public:
  // All but `peer` must outlive this.
  Exchange(RequestGate& gate, const Backend& backend, SocketStream& stream,
           const Request& request, std::string peer);

  // Answers, logs and counts the request, and returns whether the connection
  // can take another.
  bool Serve();
  // The same for bytes that were no request, after which none can follow.
  void Refuse(const absl::Status& error);

  RequestScope& scope() { return scope_; }

 private:
  absl::Status Admit();
  absl::StatusOr<Response> Answer();
  Response ErrorResponse(const absl::Status& error) const;
  bool Finish(Response response, bool keep_alive);

  RequestGate& gate_;
  const Backend& backend_;
  const Request& request_;
  const Route route_;
  RequestScope scope_;
  ResponseSender sender_;
};

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_EXCHANGE_H_
