#include "core/remote/blocks/remote_files.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/remote/blocks/block_exchange.h"
#include "core/remote/blocks/fetch_pool.h"
#include "core/remote/http/retry.h"

namespace loadstone {

struct RemoteFiles::Network {
  FetchPool pool;
  std::atomic<uint64_t> fetched_bytes = 0;
};

namespace {

absl::Status ShuttingDown() {
  return Error(reason::kOverloaded,
               "the server is shutting down; try another replica");
}

// Fetches one run of blocks, carrying on where a broken connection left off.
class Download {
 public:
  Download(const RemoteObject& object, BlockExchange& exchange,
           RemoteFiles::Network& network, BlockRun run)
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
    block_.clear();
    absl::Status status = object_.fetch(
        {begin_, end_, std::bind_front(&Download::Take, this)}, context_);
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
      const uint64_t within = offset % kBlockBytes;
      const absl::string_view piece = bytes.substr(0, kBlockBytes - within);
      // A block whose start the answer lacks is passed over.
      if (within == block_.size()) block_.append(piece.data(), piece.size());
      const uint64_t block = offset / kBlockBytes;
      offset += piece.size();
      bytes.remove_prefix(piece.size());
      if (block_.size() ==
          std::min(kBlockBytes, object_.size - block * kBlockBytes)) {
        exchange_.Deliver(block, block_);
        block_.clear();
        if (block == run_.begin && run_.begin < run_.end) ++run_.begin;
      }
    }
    // A server that ignores ranges sends the file from its start each time.
    // Reading on to twice the wanted offset keeps the total transferred linear
    // in the file's size.
    return offset <= end_ + std::min(end_, exchange_.max_bytes_ahead());
  }

  const RemoteObject& object_;
  BlockExchange& exchange_;
  RemoteFiles::Network& network_;
  // What is left to do.
  BlockRun run_;
  const Context context_;
  // The bytes that the current attempt asked for.
  uint64_t begin_ = 0;
  uint64_t end_ = 0;
  std::string block_;
};

class RemoteFile final : public ByteFile,
                         public std::enable_shared_from_this<RemoteFile> {
 public:
  RemoteFile(RemoteObject object, std::shared_ptr<BlockExchange> exchange,
             std::shared_ptr<RemoteFiles::Network> network)
      : object_(std::move(object)),
        exchange_(std::move(exchange)),
        network_(std::move(network)) {}

  const std::string& name() const override { return object_.name; }
  uint64_t size() const override { return object_.size; }
  const std::string& identity() const override { return object_.identity; }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    return exchange_->Read(ranges, std::bind_front(&RemoteFile::Start, this),
                           context);
  }

  void Start(BlockRun run, bool urgent) const {
    const auto job = [self = shared_from_this(), run] {
      Download(self->object_, *self->exchange_, *self->network_, run).Run();
    };
    if (!network_->pool.Submit(job, urgent)) {
      exchange_->Fail(run, network_->pool.stopping()
                               ? ShuttingDown()
                               : SystemError(ENOMEM, "start a thread"));
    }
  }

  const RemoteObject object_;
  const std::shared_ptr<BlockExchange> exchange_;
  const std::shared_ptr<RemoteFiles::Network> network_;
};

}  // namespace

RemoteFiles::RemoteFiles(std::shared_ptr<DiskCache> disk)
    : disk_(std::move(disk)), network_(std::make_shared<Network>()) {}

RemoteFiles::~RemoteFiles() { network_->pool.Stop(); }

FilePtr RemoteFiles::Open(RemoteObject object) {
  Sha256 hash;
  hash.UpdateField(object.origin);
  hash.UpdateField(object.identity);
  hash.UpdateField(absl::StrCat(object.size, "/", kBlockBytes));
  const std::string key = hash.Hex();

  const absl::MutexLock lock(&mutex_);
  if (exchanges_.size() > prune_at_) {
    absl::erase_if(exchanges_,
                   [](const auto& entry) { return entry.second.expired(); });
    prune_at_ = 2 * exchanges_.size();
  }
  std::shared_ptr<BlockExchange> exchange = exchanges_[key].lock();
  if (exchange == nullptr) {
    exchange = std::make_shared<BlockExchange>(disk_, key, object.size);
    exchanges_[key] = exchange;
  }
  return std::make_shared<RemoteFile>(std::move(object), std::move(exchange),
                                      network_);
}

uint64_t RemoteFiles::fetched_bytes() const { return network_->fetched_bytes; }

}  // namespace loadstone
