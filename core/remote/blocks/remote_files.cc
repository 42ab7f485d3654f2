#include "core/remote/blocks/remote_files.h"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/remote/blocks/block_exchange.h"
#include "core/remote/blocks/download.h"

namespace loadstone {
namespace {

// Each connection has buffers of about half a megabyte, so a server with little
// memory opens fewer.
size_t ConnectionsWithin(const MemoryBudget* memory) {
  constexpr uint64_t kFewest = 16;
  constexpr uint64_t kMost = 64;
  if (memory == nullptr) return kMost;
  return std::clamp(memory->limit_bytes() / (16 * kMiB), kFewest, kMost);
}

class RemoteFile final : public ByteFile,
                         public std::enable_shared_from_this<RemoteFile> {
 public:
  RemoteFile(RemoteObject object, std::shared_ptr<BlockExchange> exchange,
             std::shared_ptr<Network> network)
      : object_(std::move(object)),
        exchange_(std::move(exchange)),
        network_(std::move(network)) {}

  const std::string& name() const override { return object_.name; }
  uint64_t size() const override { return object_.size; }
  const std::string& identity() const override { return object_.identity; }
  bool is_remote() const override { return true; }

  bool Expect(absl::Span<const ByteExtent> extents,
              Expectations& expectations) const override {
    std::vector<ByteExtent> within;
    for (const ByteExtent& extent : extents) {
      if (extent.offset < size()) {
        within.push_back(
            {extent.offset, std::min(extent.length, size() - extent.offset)});
      }
    }
    return exchange_->Expect(within, starter(), expectations);
  }
  absl::Status Fetch(absl::Span<const ByteExtent> extents,
                     const Context& context) const override {
    for (const ByteExtent& extent : extents)
      RETURN_IF_ERROR(CheckRange(extent.offset, extent.length));
    RETURN_IF_ERROR(context.Check());
    return exchange_->Fetch(extents, starter(), context);
  }
  absl::StatusOr<DiskPlace> ImmutablePlace(
      ByteExtent extent, const Context& context) const override {
    RETURN_IF_ERROR(CheckRange(extent.offset, extent.length));
    RETURN_IF_ERROR(context.Check());
    return exchange_->ImmutablePlace(extent, starter(), context);
  }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    return exchange_->Read(ranges, starter(), context);
  }

  BlockExchange::Starter starter() const {
    return [this](BlockRun run, bool urgent) { Start(run, urgent); };
  }

  void Start(BlockRun run, bool urgent) const {
    const auto job = [self = shared_from_this(), run] {
      if (self->exchange_->Claim(run))
        DownloadBlocks(self->object_, run, *self->exchange_, *self->network_);
    };
    if (!network_->pool.Submit(job, urgent) && exchange_->Claim(run)) {
      exchange_->Fail(run, network_->pool.stopping()
                               ? ShuttingDown()
                               : SystemError(ENOMEM, "start a thread"));
    }
  }

  const RemoteObject object_;
  const std::shared_ptr<BlockExchange> exchange_;
  const std::shared_ptr<Network> network_;
};

}  // namespace

std::string RemoteObject::CacheKey() const {
  Sha256 hash;
  hash.UpdateField(origin);
  hash.UpdateField(identity);
  hash.UpdateField(absl::StrCat(size, "/", kBlockBytes));
  return hash.Hex();
}

RemoteFiles::RemoteFiles(std::shared_ptr<DiskCache> disk, MemoryBudget* memory)
    : disk_(std::move(disk)),
      room_(std::make_shared<ReadAheadRoom>(disk_, memory)),
      network_(std::make_shared<Network>(ConnectionsWithin(memory))) {}

RemoteFiles::~RemoteFiles() { network_->pool.Stop(); }

FilePtr RemoteFiles::Open(RemoteObject object) {
  const std::string key = object.CacheKey();
  const absl::MutexLock lock(&mutex_);
  if (exchanges_.size() > prune_at_) {
    absl::erase_if(exchanges_,
                   [](const auto& entry) { return entry.second.expired(); });
    prune_at_ = 2 * exchanges_.size();
  }
  std::shared_ptr<BlockExchange> exchange = exchanges_[key].lock();
  if (exchange == nullptr) {
    exchange = std::make_shared<BlockExchange>(disk_, room_, key, object.size);
    exchanges_[key] = exchange;
  }
  return std::make_shared<RemoteFile>(std::move(object), std::move(exchange),
                                      network_);
}

uint64_t RemoteFiles::fetched_bytes() const { return network_->fetched_bytes; }

}  // namespace loadstone
