#ifndef LOADSTONE_CLIENT_CPP_BYTES_REQUESTS_H_
#define LOADSTONE_CLIENT_CPP_BYTES_REQUESTS_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "client/cpp/read_plan.h"
#include "loadstone/tensors.h"
#include "loadstone/v1/tensor_bytes.pb.h"

namespace loadstone::client {

// Asks for ranges of a manifest's tensors as the HTTP port wants them: by their
// offsets when all tensors lie end to end.
class BytesRequests {
 public:
  // `manifest` must outlive this.
  BytesRequests(const Manifest& manifest, bool checksums);

  v1::TensorBytesRequest For(absl::Span<const Range> ranges) const;

 private:
  v1::TensorBytesRequest without_ranges_;
  absl::flat_hash_map<absl::string_view, uint64_t> starts_;
};

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_BYTES_REQUESTS_H_
