#ifndef LOADSTONE_SERVER_GRPC_REQUEST_ITEMS_H_
#define LOADSTONE_SERVER_GRPC_REQUEST_ITEMS_H_

#include "absl/status/status.h"
#include "google/protobuf/descriptor.h"
#include "grpcpp/support/byte_buffer.h"

namespace loadstone {

// LIMIT_EXCEEDED if the serialized `request` has too many list items, at any
// depth: parsed, an item of two bytes takes a hundred. Allocates nothing, and
// leaves malformed bytes for the parser to refuse.
absl::Status CheckRequestItems(grpc::ByteBuffer& request,
                               const google::protobuf::Descriptor& type);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_REQUEST_ITEMS_H_
