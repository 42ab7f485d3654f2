#ifndef LOADSTONE_SERVER_HTTP_RESPONSE_SENDER_H_
#define LOADSTONE_SERVER_HTTP_RESPONSE_SENDER_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "core/io/socket_stream.h"
#include "core/tensor/lookahead.h"
#include "core/tensor/sequential_filler.h"
#include "server/http/message.h"
#include "server/request/backend.h"
#include "server/request/request_scope.h"

namespace loadstone::http {

// Writes the response to one request. Long runs that lie unchangeable on disk
// go by sendfile(); all other bytes are filled into a buffer first.
class ResponseSender {
 public:
  // The references must outlive this.
  ResponseSender(SocketStream& stream, RequestScope& scope,
                 const Backend& backend, absl::Duration stall_timeout);

  // The head waits for the body's first bytes, so that a client that asks for a
  // byte that cannot be made is told why. So after a failure, another response
  // can be sent unless has_begun().
  absl::Status Send(Response response, bool with_body, bool keep_alive);

  // For any thread.
  bool has_begun() const { return has_begun_; }

 private:
  using Transfer = absl::FunctionRef<absl::StatusOr<size_t>(
      uint64_t done, SocketStream::MayWait)>;

  // Has remote bytes fetched in time.
  absl::Status AnnounceRuns(const LazyBody& body);
  absl::Status SendRun(const LazyBody& body, const TensorRun& run);
  // Each returns how many of the run's bytes it took.
  absl::StatusOr<uint64_t> SendFromDisk(const TensorRun& run, uint64_t offset,
                                        const LazyBody& body);
  absl::StatusOr<uint64_t> FillBuffer(const TensorRun& run, uint64_t offset);
  absl::Status FlushBuffer(const LazyBody& body);
  absl::Status SendBody(absl::string_view bytes);
  // Sends the head if it has not gone, and then `size` bytes through
  // `transfer`.
  absl::Status Write(uint64_t size, Transfer transfer);
  absl::StatusOr<size_t> AwaitClient(uint64_t done, Transfer transfer);

  SocketStream& stream_;
  RequestScope& scope_;
  BufferPool& buffers_;
  const absl::Duration stall_timeout_;
  SequentialFiller filler_;
  std::optional<Lookahead> lookahead_;

  // What has not been sent of the head.
  std::string head_;
  std::atomic<bool> has_begun_ = false;
  BufferPool::Buffer buffer_;
  uint64_t buffered_ = 0;
  // The body's bytes of data that are neither sent nor in the buffer.
  uint64_t remaining_ = 0;
};

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_RESPONSE_SENDER_H_
