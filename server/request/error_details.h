#ifndef LOADSTONE_SERVER_REQUEST_ERROR_DETAILS_H_
#define LOADSTONE_SERVER_REQUEST_ERROR_DETAILS_H_

#include "absl/status/status.h"
#include "google/rpc/error.pb.h"

namespace loadstone {

// The error `status` with its reason as a google.rpc.ErrorInfo. A long message
// loses its middle, keeping subject and remedy, so that the trailers stay under
// the 4 KiB that every client accepts.
google::rpc::Status ErrorDetails(const absl::Status& status);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_REQUEST_ERROR_DETAILS_H_
