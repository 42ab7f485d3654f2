#include "core/remote/blocks/download.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <string>

#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/remote/http/retry.h"

namespace loadstone {
namespace {

// Blocks are delivered in batches that end at multiples of this. A batch takes
// one write, and stays in the processor's cache from the socket to the disk.
constexpr uint64_t kBatchBytes = 256 * kKiB;
static_assert(Segment::kSlots * kBlockBytes % kBatchBytes == 0);

// A fresh buffer for each download would cost page faults.
std::string& BatchOfThisThread() {
  thread_local std::string batch;
  batch.reserve(kBatchBytes);
  return batch;
}

class Download {
 public:
  Download(const RemoteObject& object, BlockExchange& exchange,
           Network& network, BlockRun run)
      : object_(object),
        exchange_(exchange),
        network_(network),
        run_(run),
        context_(Limits(), [this] {
          return network_.pool.stopping() ? ShuttingDown()
                                          : exchange_.CheckWanted();
        }) {}

  void Run() {
    // An attempt that delivers a block counts as a success, so a download fails
    // only after several attempts in a row that made no progress.
    while (!IsDone()) {
      const absl::Status status = Retry([this] { return Attempt(); }, context_);
      if (!status.ok()) return exchange_.Fail(run_, status);
    }
  }

 private:
  bool IsDone() {
    exchange_.Trim(run_);
    return run_.begin == run_.end;
  }

  // OK if it made progress.
  absl::Status Attempt() {
    RETURN_IF_ERROR(context_.Check());
    std::unique_lock lock(exchange_.whole_file_mutex, std::defer_lock);
    while (!IsDone() && exchange_.ignores_ranges && !lock.try_lock()) {
      RETURN_IF_ERROR(context_.Sleep(kPollInterval));
    }
    if (IsDone()) return absl::OkStatus();
    const uint64_t first = run_.begin;
    begin_ = first * kBlockBytes;
    end_ = std::min(run_.end * kBlockBytes, object_.size);
    batch_.clear();
    absl::Status status = object_.fetch(
        {begin_, end_, std::bind_front(&Download::Take, this)}, context_);
    DeliverBatch();
    if (run_.begin > first) return absl::OkStatus();
    if (!status.ok()) return status;
    return TransientError(absl::StrCat("the answer for ", Quote(object_.name),
                                       " lacks the bytes asked for"));
  }

  bool Take(uint64_t offset, absl::string_view bytes) {
    network_.fetched_bytes += bytes.size();
    if (offset < begin_ || offset + bytes.size() > end_) {
      exchange_.ignores_ranges = true;
    }
    while (!bytes.empty()) {
      // A block whose start the answer lacks is passed over.
      const bool wanted = !batch_.empty() || offset % kBlockBytes == 0;
      const uint64_t unit = wanted ? kBatchBytes : kBlockBytes;
      const absl::string_view piece = bytes.substr(0, unit - offset % unit);
      if (batch_.empty()) batch_begin_ = offset;
      if (wanted) batch_.append(piece.data(), piece.size());
      offset += piece.size();
      bytes.remove_prefix(piece.size());
      if (offset % kBatchBytes == 0 || offset == end_) DeliverBatch();
    }
    // A server that ignores ranges sends the file from its start each time.
    // Reading on to twice the wanted offset keeps the total transferred linear
    // in the file's size.
    return offset <= end_ + std::min(end_, exchange_.max_bytes_ahead());
  }

  // Delivers the batch's whole blocks, and drops the rest.
  void DeliverBatch() {
    if (batch_begin_ + batch_.size() != object_.size)
      batch_.resize(batch_.size() / kBlockBytes * kBlockBytes);
    if (batch_.empty()) return;
    const uint64_t first = batch_begin_ / kBlockBytes;
    exchange_.Deliver(first, batch_);
    if (first <= run_.begin) {
      run_.begin = std::clamp(first + CeilDivide(batch_.size(), kBlockBytes),
                              run_.begin, run_.end);
    }
    batch_.clear();
  }

  const RemoteObject& object_;
  BlockExchange& exchange_;
  Network& network_;
  // What is left to do.
  BlockRun run_;
  const Context context_;
  // The bytes that the current attempt asked for.
  uint64_t begin_ = 0;
  uint64_t end_ = 0;
  // The bytes that have come and are not yet delivered, and their offset.
  std::string& batch_ = BatchOfThisThread();
  uint64_t batch_begin_ = 0;
};

}  // namespace

absl::Status ShuttingDown() {
  return Error(reason::kOverloaded,
               "the server is shutting down; try another replica");
}

void DownloadBlocks(const RemoteObject& object, BlockRun run,
                    BlockExchange& exchange, Network& network) {
  Download(object, exchange, network, run).Run();
}

}  // namespace loadstone
