#ifndef LOADSTONE_CLIENT_CPP_ERRORS_H_
#define LOADSTONE_CLIENT_CPP_ERRORS_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "grpcpp/support/status.h"
#include "loadstone/options.h"

namespace loadstone::client {

// Keeps the reason from the server's google.rpc.ErrorInfo.
absl::Status FromGrpc(const grpc::Status& status);

// As FromGrpc(), from a serialized google.rpc.Status. OK if it is none, or has
// no reason.
absl::Status FromRpcStatus(const std::string& serialized);

// The server's answer broke the protocol, as `what` says.
absl::Status BadAnswer(absl::string_view what);

// Like SystemError(), for the caller's own files: a missing one gives
// FILE_MISSING, not IO_ERROR.
absl::Status FileError(int error_number, absl::string_view verb,
                       absl::string_view path);

// Fails once the call was stopped or its deadline has passed.
absl::Status CheckAlive(const CallOptions& call);

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_ERRORS_H_
