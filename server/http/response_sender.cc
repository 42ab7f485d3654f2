#include "server/http/response_sender.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/fill.h"
#include "server/http/wire.h"

namespace loadstone::http {
namespace {

// For a shorter run, the system calls of sendfile() cost more than the copy.
constexpr uint64_t kFewestDiskBytes = 64 * kKiB;

absl::Status AboutRun(const absl::Status& failure, const TensorRun& run) {
  return run.name.empty() ? failure
                          : Annotate(failure, "tensor " + Quote(run.name));
}

}  // namespace

ResponseSender::ResponseSender(SocketStream& stream, RequestScope& scope,
                               const Backend& backend,
                               absl::Duration stall_timeout)
    : stream_(stream),
      scope_(scope),
      buffers_(backend.buffers),
      stall_timeout_(stall_timeout),
      filler_(backend.bands, scope.context()) {}

absl::Status ResponseSender::Send(Response response, bool with_body,
                                  bool keep_alive) {
  response.AddHeader("X-Request-Id", scope_.request_id());
  head_ = SerializeHead(response, keep_alive);
  const LazyBody& body = response.lazy;
  if (!with_body) return SendBody("");
  if (body.data_bytes == 0) return SendBody(response.text);
  // A block stays in the processor's cache between filling and sending.
  buffer_ = buffers_.Take(LazyBody::kBlockBytes + sizeof(uint32_t));
  if (buffer_ == nullptr) return SystemError(ENOMEM, "get a buffer");
  remaining_ = body.data_bytes;
  RETURN_IF_ERROR(AnnounceRuns(body));
  RETURN_IF_ERROR(body.for_each_run(
      [&](const TensorRun& run) { return SendRun(body, run); }));
  RETURN_IF_ERROR(body.check_before_end());
  return FlushBuffer(body);
}

absl::Status ResponseSender::AnnounceRuns(const LazyBody& body) {
  lookahead_.emplace(scope_.context());
  const auto add = [this](const TensorRun& run) {
    return lookahead_->Add(run.tensor, run.begin, run.end)
               ? absl::OkStatus()
               : absl::CancelledError();
  };
  body.for_each_run(add).IgnoreError();
  if (body.for_each_guessed_run) body.for_each_guessed_run(add).IgnoreError();
  const uint64_t bytes = lookahead_->memory_bytes();
  return bytes == 0 ? absl::OkStatus() : scope_.Reserve(bytes);
}

// Leaves the body's last byte in the buffer.
absl::Status ResponseSender::SendRun(const LazyBody& body,
                                     const TensorRun& run) {
  uint64_t count = 0;
  for (uint64_t offset = run.begin; offset < run.end; offset += count) {
    lookahead_->MoveTo(body.data_bytes - remaining_);
    ASSIGN_OR_RETURN(count, SendFromDisk(run, offset, body));
    if (count > 0) continue;
    ASSIGN_OR_RETURN(count, FillBuffer(run, offset));
    if (buffered_ == LazyBody::kBlockBytes && remaining_ > 0)
      RETURN_IF_ERROR(FlushBuffer(body));
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> ResponseSender::SendFromDisk(const TensorRun& run,
                                                      uint64_t offset,
                                                      const LazyBody& body) {
  const uint64_t most = std::min(run.end - offset, remaining_ - 1);
  if (most < kFewestDiskBytes || body.checksums || stream_.uses_tls()) return 0;
  const absl::StatusOr<DiskPlace> found =
      ImmutablePlace(run.tensor, {offset, most}, scope_.context());
  if (!found.ok()) return AboutRun(found.status(), run);
  const DiskPlace& place = *found;
  if (!place.file.valid()) return 0;
  const uint64_t size = place.length;
  RETURN_IF_ERROR(FlushBuffer(body));
  RETURN_IF_ERROR(Write(size, [&](uint64_t done, auto may_wait) {
    return stream_.SendFileSome(place.file, place.offset + done, size - done,
                                may_wait);
  }));
  remaining_ -= size;
  return size;
}

absl::StatusOr<uint64_t> ResponseSender::FillBuffer(const TensorRun& run,
                                                    uint64_t offset) {
  const uint64_t count =
      std::min(run.end - offset, LazyBody::kBlockBytes - buffered_);
  const absl::Status filled = filler_.Fill(run.tensor, offset, run.end,
                                           {buffer_.get() + buffered_, count});
  if (!filled.ok()) return AboutRun(filled, run);
  buffered_ += count;
  remaining_ -= count;
  return count;
}

absl::Status ResponseSender::FlushBuffer(const LazyBody& body) {
  uint64_t size = std::exchange(buffered_, 0);
  if (body.checksums) {
    const uint32_t crc = Crc32c({buffer_.get(), size});
    std::memcpy(buffer_.get() + size, &crc, sizeof(crc));
    size += sizeof(crc);
  }
  return SendBody({buffer_.get(), size});
}

absl::Status ResponseSender::SendBody(absl::string_view bytes) {
  return Write(bytes.size(), [&](uint64_t done, auto may_wait) {
    return stream_.WriteSome(bytes.substr(done), may_wait);
  });
}

absl::Status ResponseSender::Write(uint64_t size, Transfer transfer) {
  has_begun_ = true;
  const auto send_head = [this](uint64_t, auto may_wait) {
    return stream_.WriteSome(head_, may_wait);
  };
  while (!head_.empty()) {
    ASSIGN_OR_RETURN(const size_t count, AwaitClient(0, send_head));
    head_.erase(0, count);
  }
  for (uint64_t done = 0; done < size;) {
    ASSIGN_OR_RETURN(const size_t count, AwaitClient(done, transfer));
    scope_.CountSent(count);
    done += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> ResponseSender::AwaitClient(uint64_t done,
                                                   Transfer transfer) {
  const auto may_wait = [this] {
    const absl::Duration waited = scope_.StalledFor();
    // A paused client must not keep a band from other streams.
    if (waited >= SequentialFiller::kPatience) filler_.NoteWait(waited);
    return scope_.evicted() || waited > stall_timeout_ ? scope_.StalledError()
                                                       : absl::OkStatus();
  };
  scope_.BeginClientWait();
  absl::StatusOr<size_t> count = transfer(done, may_wait);
  filler_.NoteWait(scope_.StalledFor());
  scope_.EndClientWait();
  return count;
}

}  // namespace loadstone::http
