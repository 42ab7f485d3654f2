#include "client/cpp/read.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "client/cpp/bytes_requests.h"
#include "client/cpp/errors.h"
#include "client/cpp/progress.h"
#include "client/cpp/read_plan.h"
#include "client/cpp/tensor_message.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "google/protobuf/arena.h"
#include "loadstone/client.h"

namespace loadstone::client {
namespace {

// For a read of fewer bytes and fewer ranges, opening a connection takes longer
// than HTTP saves.
constexpr uint64_t kFewestHttpBytes = 1 << 20;
constexpr size_t kFewestHttpRanges = 256;

v1::ReadTensorsRequest ReadRequest(const Cluster& cluster,
                                   const Manifest& manifest) {
  v1::ReadTensorsRequest request;
  Pin(request, manifest.contents());
  *request.mutable_view() = manifest.view();
  request.set_checksums(cluster.options().checksums);
  request.set_max_message_bytes(cluster.options().max_message_bytes);
  return request;
}

// Callers mostly go through the manifest in order, so `position` is tried
// first.
absl::StatusOr<Range> ToRange(const Manifest& manifest,
                              const Destination& destination, size_t position) {
  const v1::TensorInfo* info = position < manifest.tensors().size()
                                   ? &manifest.tensors()[position]
                                   : nullptr;
  if (info == nullptr || info->name() != destination.name) {
    ASSIGN_OR_RETURN(info, manifest.Find(destination.name));
  }
  const uint64_t size = info->size_bytes();
  const uint64_t length = destination.buffer.size();
  const uint64_t offset = destination.offset.value_or(0);
  if (offset > size || length > size - offset ||
      (!destination.offset.has_value() && length != size)) {
    return Error(reason::kRangeOutOfBounds, "tensor ", Quote(info->name()),
                 " has ", size, " bytes, but its buffer has ", length,
                 " from offset ", offset, "; size it by the manifest");
  }
  return Range{info->name(), offset, destination.buffer};
}

// Fetches pieces on several lanes at once. The first failure stops them all.
class ParallelRead {
 public:
  ParallelRead(Cluster& cluster, const Manifest& manifest,
               absl::Span<const Range> ranges, const CallOptions& call)
      : cluster_(cluster),
        manifest_(manifest),
        pieces_(PlanPieces(ranges, cluster.lanes())),
        caller_(call),
        call_{.deadline = call.deadline, .stop = stop_.get_token()} {
    for (const Range& range : ranges) total_bytes_ += range.buffer.size();
    if (total_bytes_ >= kFewestHttpBytes || ranges.size() >= kFewestHttpRanges)
      http_requests_.emplace(manifest, cluster.options().checksums);
  }

  absl::Status Run() {
    const std::stop_callback relay(caller_.stop,
                                   [this] { stop_.request_stop(); });
    const int lanes = std::min<size_t>(cluster_.lanes(), pieces_.size());
    next_piece_ = lanes;
    {
      std::vector<std::jthread> others;
      for (int lane = 1; lane < lanes; ++lane) {
        others.emplace_back([this, lane] { RunLane(lane); });
      }
      RunLane(0);
    }
    return failure_;
  }

  const Transport& transport() const { return transport_; }

 private:
  void RunLane(int lane) {
    for (size_t i = lane; i < pieces_.size(); i = next_piece_++) {
      absl::Span<Range> pending = absl::MakeSpan(pieces_[i]);
      const absl::Status status = cluster_.Retry(
          {.lane = lane, .lookup = Lookup::kPinned}, call_,
          [&](Attempt& attempt) { return Fetch(attempt, pending); });
      if (!status.ok()) {
        const std::scoped_lock lock(mutex_);
        failure_.Update(status);
        stop_.request_stop();
        return;
      }
    }
  }

  // Leaves in `pending` what has not arrived.
  absl::Status Fetch(Attempt& attempt, absl::Span<Range>& pending) {
    if (http_requests_.has_value() && !pending.empty()) {
      const auto arrived = [&](uint64_t count) {
        Count(transport_.http_bytes, count);
      };
      ASSIGN_OR_RETURN(
          std::string problem,
          cluster_.http_route(attempt.endpoint)
              .Fetch(attempt, http_requests_->For(pending), pending, arrived));
      const std::scoped_lock lock(mutex_);
      if (!problem.empty()) transport_.reason = std::move(problem);
    }
    return pending.empty() ? absl::OkStatus() : Stream(attempt, pending);
  }

  // Adds to one of `transport_`'s counts.
  void Count(uint64_t& bytes, uint64_t count) {
    const std::scoped_lock lock(mutex_);
    bytes += count;
    ReportProgress(caller_, transport_.http_bytes + transport_.grpc_bytes,
                   total_bytes_);
  }

  absl::Status Stream(Attempt& attempt, absl::Span<Range>& pending) {
    using google::protobuf::Arena;
    Arena arena;
    auto& request = *Arena::CreateMessage<v1::ReadTensorsRequest>(&arena);
    request = ReadRequest(cluster_, manifest_);
    for (const Range& range : pending) {
      v1::ReadTensorsRequest::Range& wanted = *request.add_tensors();
      wanted.set_name(range.name.data(), range.name.size());
      wanted.set_offset(range.offset);
      wanted.set_length(range.buffer.size());
    }
    bool first = true;
    RETURN_IF_ERROR(CallStreaming(
        attempt, "ReadTensors", request,
        [&](grpc::ByteBuffer& bytes) -> absl::Status {
          ASSIGN_OR_RETURN(TensorMessage message, TensorMessage::Parse(bytes));
          if (std::exchange(first, false) &&
              message.fingerprint() != request.fingerprint()) {
            return BadAnswer("it is of another version of the model");
          }
          ASSIGN_OR_RETURN(const uint64_t count, Store(message, pending));
          attempt.progressed |= count > 0;
          Count(transport_.grpc_bytes, count);
          return absl::OkStatus();
        }));
    if (pending.empty()) return absl::OkStatus();
    return BadAnswer(absl::StrCat("it ends before byte ", pending[0].offset,
                                  " of tensor ", Quote(pending[0].name)));
  }

  // Returns the count of bytes stored.
  absl::StatusOr<uint64_t> Store(TensorMessage& message,
                                 absl::Span<Range>& pending) const {
    uint64_t count = 0;
    for (const TensorMessage::Chunk& chunk : message.chunks()) {
      if (chunk.size == 0) continue;
      if (pending.empty() || chunk.name != pending[0].name ||
          chunk.offset != pending[0].offset ||
          chunk.size > pending[0].buffer.size()) {
        return BadAnswer(absl::StrCat("byte ", chunk.offset, " of tensor ",
                                      Quote(chunk.name), " is out of place"));
      }
      const Range& range = pending[0];
      message.CopyData(chunk, range.buffer.data());
      if (cluster_.options().checksums &&
          chunk.crc32c != Crc32c({range.buffer.data(), chunk.size})) {
        return BadAnswer(
            absl::StrCat("tensor ", Quote(chunk.name), " fails its checksum"));
      }
      Advance(pending, chunk.size);
      count += chunk.size;
    }
    return count;
  }

  Cluster& cluster_;
  const Manifest& manifest_;
  std::vector<Piece> pieces_;
  std::atomic<size_t> next_piece_ = 0;
  const CallOptions& caller_;
  std::stop_source stop_;
  const CallOptions call_;
  uint64_t total_bytes_ = 0;
  // Unset if the read keeps to gRPC.
  std::optional<BytesRequests> http_requests_;

  std::mutex mutex_;
  Transport transport_;
  absl::Status failure_;
};

}  // namespace

absl::Status CheckReadable(Cluster& cluster, const Manifest& manifest,
                           bool whole, const CallOptions& call) {
  const v1::GetManifestResponse& contents = manifest.contents();
  const bool fits = !contents.has_fit_report() || contents.fit_report().fits();
  const bool refused = !fits || (whole && !contents.unsupported().empty());
  // Only the server knows whether an empty manifest leaves tensor data out.
  const bool is_empty =
      contents.tensors().empty() && contents.unsupported().empty();
  if (!refused && !is_empty) return absl::OkStatus();
  // Attempts the read only to get the server's own error message.
  return cluster.Retry(
      {.lookup = Lookup::kPinned}, call, [&](Attempt& attempt) {
        const auto served = [refused](auto&...) {
          return refused ? BadAnswer("it serves an unreadable view")
                         : absl::OkStatus();
        };
        RETURN_IF_ERROR(CallStreaming(attempt, "ReadTensors",
                                      ReadRequest(cluster, manifest), served));
        return served();
      });
}

absl::Status Client::Read(const Manifest& manifest,
                          absl::Span<const Destination> destinations,
                          const CallOptions& call, Transport* transport) const {
  RETURN_IF_ERROR(CheckReadable(*cluster_, manifest, /*whole=*/false, call));
  std::vector<Range> ranges;
  ranges.reserve(destinations.size());
  for (const Destination& destination : destinations) {
    ASSIGN_OR_RETURN(const Range range,
                     ToRange(manifest, destination, ranges.size()));
    ranges.push_back(range);
  }
  ParallelRead read(*cluster_, manifest, ranges, call);
  const absl::Status status = read.Run();
  if (transport != nullptr) *transport = read.transport();
  return status;
}

}  // namespace loadstone::client
