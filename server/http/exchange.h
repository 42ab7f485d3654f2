#ifndef LOADSTONE_SERVER_HTTP_EXCHANGE_H_
#define LOADSTONE_SERVER_HTTP_EXCHANGE_H_

#include <atomic>
#include <string>

#include "absl/status/status.h"
#include "core/tensor/sequential_filler.h"
#include "server/http/message.h"
#include "server/http/route.h"
#include "server/http/socket_stream.h"
#include "server/request/backend.h"
#include "server/request/request_gate.h"

namespace loadstone::http {

// One request and its response, taken through the gate as a gRPC call is.
class Exchange {
 public:
  // All but `peer` must outlive this.
  Exchange(RequestGate& gate, const Backend& backend, SocketStream& stream,
           const Request& request, std::string peer);

  // Each answers, logs and counts the request, and returns whether the
  // connection can take another.
  bool Serve();
  // For bytes that were no request.
  bool Refuse(const absl::Status& error);

 private:
  absl::Status Admit();
  absl::StatusOr<Response> Answer() const;
  Response ErrorResponse(const absl::Status& error) const;
  bool Finish(Response response);

  absl::Status Send(Response& response);
  absl::Status SendFile(Response& response);
  // Sends the response's head first, unless that has gone already.
  absl::Status SendBody(Response& response, absl::string_view bytes);
  absl::Status Write(absl::string_view bytes);

  RequestGate& gate_;
  const Backend& backend_;
  SocketStream& stream_;
  const Request& request_;
  const Route route_;
  RequestScope scope_;
  SequentialFiller filler_;
  std::atomic<bool> head_sent_ = false;
};

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_EXCHANGE_H_
