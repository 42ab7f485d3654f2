#ifndef LOADSTONE_SERVER_GRPC_DECOMPRESS_H_
#define LOADSTONE_SERVER_GRPC_DECOMPRESS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "grpcpp/support/byte_buffer.h"

namespace loadstone {

// Inflates a received `message` in place if its client compressed it. gRPC
// would do that with no bound on the result, so the listeners turn it off
// there. `may_reach` is asked before the result grows to a size.
absl::Status Decompress(grpc::ByteBuffer& message,
                        absl::FunctionRef<absl::Status(uint64_t)> may_reach);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_DECOMPRESS_H_
