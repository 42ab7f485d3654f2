#ifndef LOADSTONE_SERVER_REQUEST_ERROR_DETAILS_H_
#define LOADSTONE_SERVER_REQUEST_ERROR_DETAILS_H_

#include "absl/status/status.h"
#include "grpcpp/support/status.h"

namespace loadstone {

// `status` with its reason as a google.rpc.ErrorInfo. A long message loses its
// middle, keeping subject and remedy, so that the trailers stay under the 4 KiB
// that every client accepts.
grpc::Status ToRpcStatus(const absl::Status& status);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_REQUEST_ERROR_DETAILS_H_
