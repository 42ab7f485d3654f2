#ifndef LOADSTONE_SERVER_GRPC_CHUNK_WRITER_H_
#define LOADSTONE_SERVER_GRPC_CHUNK_WRITER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/io/band_pool.h"
#include "core/io/buffer_pool.h"
#include "core/tensor/lazy_tensor.h"
#include "core/tensor/lookahead.h"
#include "core/tensor/sequential_filler.h"
#include "grpcpp/support/slice.h"
#include "server/grpc/call.h"

namespace loadstone {

// Streams lazy bytes as responses whose field 1 is a list of TensorChunk or of
// FileChunk, which share their field numbers. It writes the wire format itself,
// so that data is filled straight into the message, or lent to gRPC where it
// lies. Small runs share a message.
class ChunkWriter {
 public:
  // Some bytes of one tensor or file.
  struct Run {
    absl::string_view name;
    // The serialized fields that describe the whole, for the first chunk.
    absl::string_view description;
    // Where the run starts within the whole.
    uint64_t position = 0;
    // For errors, if `content` is a tensor.
    absl::string_view tensor_name;
    // The run is [offset, offset + length) of `content`, which may be null if
    // the length is zero.
    const LazyTensor* content = nullptr;
    uint64_t offset = 0;
    uint64_t length = 0;
  };

  // `first_fields` are the serialized response fields that come once.
  ChunkWriter(Call& call, BufferPool& pool, BandPool& bands,
              uint32_t max_message_bytes, bool checksums,
              std::string first_fields);

  // Before the first Send(), says what each will send, so that remote bytes are
  // fetched in time.
  void Announce(const LazyTensor& content, uint64_t begin, uint64_t end) {
    lookahead_.Add(content, begin, end);
  }
  // Sends at least one chunk. After an error the stream must not go on.
  absl::Status Send(Run run);
  // Sends what is left, and waits until the client has taken it.
  absl::Status Finish();

 private:
  // How many of the run's bytes fit in the message that is being built.
  uint64_t RoomFor(const Run& run) const;
  absl::Status AppendChunk(const Run& run, uint64_t length);
  // Makes a slice of the buffer's bytes that are in none yet.
  void CloseSlice();
  absl::Status SendMessage();

  Call& call_;
  BufferPool& pool_;
  const uint64_t max_message_bytes_;
  const bool checksums_;
  SequentialFiller filler_;
  Lookahead lookahead_;
  // Of the runs' data so far.
  uint64_t data_bytes_ = 0;
  bool reserved_ = false;

  // The message that is being built: `slices_`, then `buffer_` from
  // `slice_start_` to `cursor_`.
  std::vector<grpc::Slice> slices_;
  BufferPool::Buffer buffer_;
  uint64_t slice_start_ = 0;
  uint64_t cursor_ = 0;
  uint64_t message_bytes_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_CHUNK_WRITER_H_
