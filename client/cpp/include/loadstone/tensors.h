#ifndef LOADSTONE_TENSORS_H_
#define LOADSTONE_TENSORS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "loadstone/options.h"
#include "loadstone/v1/model_service.pb.h"

namespace loadstone::client {

// One version of a model, seen through one view. Reads that are given it get
// exactly that version or fail with MODEL_CHANGED.
class Manifest {
 public:
  Manifest(v1::View view, v1::GetManifestResponse contents);
  // Copying is cheap. Moving copies too, so a moved-from manifest stays valid.
  Manifest(const Manifest&) = default;
  Manifest& operator=(const Manifest&) = default;

  const v1::View& view() const { return view_; }
  // Every page in one message.
  const v1::GetManifestResponse& contents() const { return *contents_; }
  const google::protobuf::RepeatedPtrField<v1::TensorInfo>& tensors() const {
    return contents_->tensors();
  }
  // Fails with TENSOR_NOT_FOUND or TENSOR_UNSUPPORTED; never gives null.
  absl::StatusOr<const v1::TensorInfo*> Find(absl::string_view name) const;

 private:
  friend class Client;
  struct Index;

  explicit Manifest(std::shared_ptr<const v1::GetManifestResponse> contents);

  v1::View view_;
  // Copies share these.
  std::shared_ptr<const v1::GetManifestResponse> contents_;
  std::shared_ptr<Index> index_;
};

// The caller's memory for a tensor, or for a byte range of one.
struct Destination {
  std::string name;
  absl::Span<char> buffer;
  // Where in the tensor `buffer` starts. Unset: it must have the tensor's size.
  std::optional<uint64_t> offset;
};

// What carried the bytes of a read.
struct Transport {
  uint64_t http_bytes = 0;
  uint64_t grpc_bytes = 0;
  // Why some came over gRPC in place of the faster HTTP, if that was tried.
  std::string reason;
};

struct Tensor {
  v1::TensorInfo info;
  // Row-major, little-endian and aligned to 64 bytes. Writes stay in this
  // process. Tied tensors have the same address.
  absl::Span<char> data;
};

// Loaded tensors and the memory that they lie in.
struct LoadedModel {
  // In the order asked for, or else the manifest's.
  std::vector<Tensor> tensors;
  // Every `data` is valid while a copy of this lives.
  std::shared_ptr<void> memory;
  std::string fingerprint;
  // Likely mistakes in the view, such as a pattern that matched nothing.
  std::vector<std::string> warnings;
  Route route = Route::kStream;
  // Why shared memory was not used, if it was tried.
  std::string fallback_reason;
  // Has no bytes if the route is shared memory.
  Transport transport;
};

}  // namespace loadstone::client

#endif  // LOADSTONE_TENSORS_H_
