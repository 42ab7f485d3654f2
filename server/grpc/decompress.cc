#include "server/grpc/decompress.h"

#include <zlib.h>

#include <cerrno>
#include <tuple>
#include <type_traits>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

// Only gRPC's C struct tells, and a ByteBuffer is just a pointer to that.
bool IsCompressed(const grpc::ByteBuffer& message) {
  static_assert(std::is_standard_layout_v<grpc::ByteBuffer> &&
                sizeof(message) == sizeof(void*));
  const grpc_byte_buffer* const raw =
      *reinterpret_cast<grpc_byte_buffer* const*>(&message);
  return raw != nullptr && raw->data.raw.compression != GRPC_COMPRESS_NONE;
}

}  // namespace

absl::Status Decompress(grpc::ByteBuffer& message,
                        absl::FunctionRef<absl::Status(uint64_t)> may_reach) {
  if (!IsCompressed(message)) return absl::OkStatus();
  std::vector<grpc::Slice> packed;
  std::ignore = message.Dump(&packed);
  z_stream stream = {};
  // Adding 32 accepts the headers of both gzip and zlib, gRPC's "deflate".
  if (inflateInit2(&stream, MAX_WBITS + 32) != Z_OK)
    return SystemError(ENOMEM, "inflate the request");
  const absl::Cleanup end = [&] { inflateEnd(&stream); };

  std::vector<grpc::Slice> inflated;
  auto next = packed.begin();
  for (int result = Z_OK; result != Z_STREAM_END;) {
    for (; stream.avail_in == 0 && next != packed.end(); ++next) {
      stream.next_in = const_cast<Bytef*>(next->begin());
      stream.avail_in = next->size();
    }
    Bytef buffer[32 << 10];
    stream.next_out = buffer;
    stream.avail_out = sizeof(buffer);
    result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) {
      return Error(reason::kInvalidRequest,
                   "the request is not validly compressed; send it without "
                   "compression");
    }
    RETURN_IF_ERROR(may_reach(stream.total_out));
    inflated.emplace_back(buffer, sizeof(buffer) - stream.avail_out);
  }
  grpc::ByteBuffer whole(inflated.data(), inflated.size());
  message.Swap(&whole);
  return absl::OkStatus();
}

}  // namespace loadstone
