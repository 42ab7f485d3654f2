#ifndef LOADSTONE_SERVER_HTTP_TENSOR_PROTOCOL_H_
#define LOADSTONE_SERVER_HTTP_TENSOR_PROTOCOL_H_

#include "absl/status/statusor.h"
#include "server/http/message.h"
#include "server/request/backend.h"
#include "server/request/request_scope.h"

namespace loadstone::http {

// Answers a TensorBytesRequest with bare bytes. The server needs no state for
// it, so any replica can answer. `scope` must outlive the response.
absl::StatusOr<Response> AnswerWithTensorBytes(const Request& request,
                                               const Backend& backend,
                                               RequestScope& scope);

// Tells a client that this port is ours, before it sends its token here.
Response TensorProtocolGreeting();

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_TENSOR_PROTOCOL_H_
