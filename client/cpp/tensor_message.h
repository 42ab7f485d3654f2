#ifndef LOADSTONE_CLIENT_CPP_TENSOR_MESSAGE_H_
#define LOADSTONE_CLIENT_CPP_TENSOR_MESSAGE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grpcpp/support/byte_buffer.h"

namespace loadstone::client {

// A ReadTensorsResponse whose tensor bytes stay where gRPC received them, so
// that they are copied once, to their destination.
class TensorMessage {
 public:
  struct Chunk {
    std::string name;
    uint64_t offset = 0;
    std::optional<uint32_t> crc32c;
    // Where its data lies in the serialized message.
    size_t position = 0;
    size_t size = 0;
  };

  static absl::StatusOr<TensorMessage> Parse(grpc::ByteBuffer& bytes);

  const std::vector<Chunk>& chunks() const { return chunks_; }
  const std::string& fingerprint() const { return fingerprint_; }

  // Copies `chunk.size` bytes. Chunks must be taken in order.
  void CopyData(const Chunk& chunk, char* destination);

 private:
  std::vector<Chunk> chunks_;
  std::string fingerprint_;
  std::vector<grpc::Slice> slices_;
  // The slice that copying has reached, and its position in the message.
  size_t slice_ = 0;
  size_t slice_position_ = 0;
};

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_TENSOR_MESSAGE_H_
