#ifndef LOADSTONE_SERVER_GRPC_REQUEST_SIZE_H_
#define LOADSTONE_SERVER_GRPC_REQUEST_SIZE_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "grpcpp/support/byte_buffer.h"

namespace loadstone {

// What a serialized request will take once it is parsed.
struct RequestSize {
  // The request's field `view`, as positions in its bytes.
  struct View {
    int tag_begin = 0;
    int begin = 0;
    int end = 0;
    uint64_t parsed_bytes = 0;
  };

  // An estimate from above, the view included.
  uint64_t parsed_bytes = 0;
  // Set if the field occurs just once.
  std::optional<View> view;
};

// Allocates nothing, and leaves malformed bytes for the parser to refuse.
// LIMIT_EXCEEDED for too many list items at any depth, or too long a string.
absl::StatusOr<RequestSize> MeasureRequest(
    grpc::ByteBuffer& request, const google::protobuf::Descriptor& type);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_REQUEST_SIZE_H_
