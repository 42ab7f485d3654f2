#ifndef LOADSTONE_CORE_REMOTE_BLOCKS_BLOCK_EXCHANGE_H_
#define LOADSTONE_CORE_REMOTE_BLOCKS_BLOCK_EXCHANGE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/base/limits.h"
#include "core/io/byte_file.h"
#include "core/remote/blocks/disk_cache.h"

namespace loadstone {

// Small, so that a header costs little. Neighbours are fetched together.
inline constexpr uint64_t kBlockBytes = 64 * kKiB;

// The blocks from `begin` up to `end`.
struct BlockRun {
  uint64_t begin = 0;
  uint64_t end = 0;
};

// Connects the readers of one remote file with its downloads. A block is
// downloaded by one request at a time, however many readers want it, and is
// copied straight into each waiting reader's buffers. So reads work whether or
// not the disk cache can keep the block. Thread-safe.
class BlockExchange {
 public:
  // Starts a download, which must call Deliver() or Fail() for each block of
  // `run`.
  using Starter = std::function<void(BlockRun run, bool urgent)>;

  BlockExchange(std::shared_ptr<DiskCache> disk, std::string key, uint64_t size)
      : disk_(std::move(disk)), key_(std::move(key)), size_(size) {}

  uint64_t size() const { return size_; }
  // The furthest to read ahead: more could be evicted before it is read.
  uint64_t max_bytes_ahead() const { return disk_->capacity() / 4; }

  absl::Status Read(absl::Span<const ReadRange> ranges, const Starter& start,
                    const Context& context);

  // The methods below are called by downloads.
  //
  // Accepts any whole block, whether or not a reader asked for it.
  void Deliver(uint64_t block, absl::string_view bytes);
  void Fail(BlockRun run, const absl::Status& status);
  // Drops the blocks at the start of `run` that are no longer awaited.
  void Trim(BlockRun& run);
  // CALL_CANCELLED once the readers have gone.
  absl::Status CheckWanted();

  // Set once the server has answered a range with the whole file. From then on
  // there is no reading ahead, and a download holds `whole_file_mutex`, so that
  // only one runs at a time.
  std::atomic<bool> ignores_ranges = false;
  std::mutex whole_file_mutex;

 private:
  // One call of Read().
  struct Reader {
    size_t awaited = 0;
    absl::Status failure;
  };
  // A reader's parts of one block, with offsets from the block's start.
  using Pieces = std::vector<ReadRange>;
  using Plan = std::map<uint64_t, Pieces>;
  struct Waiter {
    Reader* reader;
    const Pieces* pieces;
  };

  absl::Status ReadOnce(const Plan& plan, const Starter& start,
                        const Context& context);
  // Copies the block from the disk or has `reader` wait for it, and returns
  // whether the caller must start its download.
  bool CopyOrAwait(uint64_t block, const Pieces& pieces, Reader& reader,
                   std::string& scratch);
  absl::Status Await(Reader& reader, const Plan& plan, const Context& context);
  // Chooses the blocks to read ahead after `plan`, and marks them as on their
  // way. `fetched` is how many of the plan's blocks this read must download.
  std::vector<uint64_t> ClaimAhead(const Plan& plan, uint64_t fetched);

  const std::shared_ptr<DiskCache> disk_;
  const std::string key_;
  const uint64_t size_;

  absl::Mutex mutex_;
  absl::flat_hash_map<uint64_t, std::vector<Waiter>> on_the_way_;
  int readers_ = 0;
  // Downloads go on until this time even with no reader, since a stream has
  // none between two of its reads.
  absl::Time wanted_until_;
  // Counts the blocks that were fetched and then read.
  uint64_t used_ = 0;
  // Where the last read of such a block ended.
  uint64_t last_end_ = 0;
  // Fetched ahead and not yet read.
  absl::flat_hash_set<uint64_t> unused_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_BLOCKS_BLOCK_EXCHANGE_H_
