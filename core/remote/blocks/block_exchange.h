#ifndef LOADSTONE_CORE_REMOTE_BLOCKS_BLOCK_EXCHANGE_H_
#define LOADSTONE_CORE_REMOTE_BLOCKS_BLOCK_EXCHANGE_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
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
#include "core/remote/blocks/read_ahead_room.h"

namespace loadstone {

// The blocks from `begin` up to `end`.
struct BlockRun {
  uint64_t begin = 0;
  uint64_t end = 0;
};

// Connects the readers of one remote file with its downloads. A block is
// downloaded by one request at a time, however many readers want it, and is
// copied straight into each waiting reader's buffers. So reads work whether or
// not the disk cache can keep the block.
//
// Blocks are fetched ahead of readers that say what they expect. For the others
// the exchange guesses, and fetches what follows a run of reads in order.
// Thread-safe.
class BlockExchange : public std::enable_shared_from_this<BlockExchange> {
 public:
  // Queues a download, which begins with Claim().
  using Starter = std::function<void(BlockRun run, bool urgent)>;

  BlockExchange(std::shared_ptr<DiskCache> disk,
                std::shared_ptr<ReadAheadRoom> room, std::string key,
                uint64_t size)
      : disk_(std::move(disk)),
        room_(std::move(room)),
        key_(std::move(key)),
        size_(size) {}

  // The furthest to guess ahead: more could be evicted before it is read.
  uint64_t max_bytes_ahead() const { return disk_->room() / 4; }

  // These four are as in ByteFile, for ranges that lie within the file.
  absl::Status Read(absl::Span<const ReadRange> ranges, const Starter& start,
                    const Context& context);
  absl::Status Fetch(absl::Span<const ByteExtent> extents, const Starter& start,
                     const Context& context);
  bool Expect(absl::Span<const ByteExtent> extents, const Starter& start,
              Expectations& expectations);
  absl::StatusOr<DiskPlace> ImmutablePlace(ByteExtent extent,
                                           const Starter& start,
                                           const Context& context);

  // The methods below are called by downloads.
  //
  // Whether this download is the one that must call Deliver() or Fail() for
  // each block of `run`. A run is queued again when it becomes urgent.
  bool Claim(BlockRun run);
  // Accepts any whole blocks of one segment, whether or not a reader asked for
  // them.
  void Deliver(uint64_t first_block, absl::string_view bytes);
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
  struct Expectation;
  // One call that waits for blocks.
  struct Reader {
    size_t awaited = 0;
    absl::Status failure;
  };
  // A reader's parts of one block, with offsets from the block's start. There
  // are none if it only wants the block in the cache.
  using Pieces = std::vector<ReadRange>;
  using Plan = std::map<uint64_t, Pieces>;
  struct Waiter {
    Reader* reader;
    const Pieces* pieces;
  };
  // A block that waits in memory for the readers that expect it.
  struct Kept {
    int expectations = 0;
    std::shared_ptr<const ReadAheadRoom::Grant> grant;
    // Null until it arrives. Shared, so that it is copied without the lock.
    std::shared_ptr<const std::string> bytes;
  };

  uint64_t BlockLength(uint64_t block) const {
    return std::min(kBlockBytes, size_ - block * kBlockBytes);
  }
  // `blocks` are in order, and marked as on their way.
  void StartRuns(const std::vector<uint64_t>& blocks, bool urgent,
                 const Starter& start);
  // Makes urgent the queued runs that `plan` needs, so that a reader does not
  // wait behind what is read ahead for others, whose source may be stalled.
  void Hurry(const Plan& plan, const Starter& start);
  // Gets every block of `plan`, from wherever it is.
  absl::Status Carry(const Plan& plan, const Starter& start,
                     const Context& context);
  absl::Status CarryOnce(const Plan& plan, const Starter& start,
                         const Context& context);
  // Whether the block was waiting in memory.
  bool CopyFromMemory(uint64_t block, const Pieces& pieces);
  // Whether the disk had the block.
  bool CopyFromDisk(Segment::Reader& segment, uint64_t block,
                    const Pieces& pieces, std::string& scratch) const;
  // Copies the block from the disk or from memory, or has `reader` wait for it.
  // Returns whether the caller must start its download.
  bool CopyOrAwait(uint64_t block, const Pieces& pieces, Reader& reader,
                   Segment::Reader& segment, std::string& scratch);
  // Ends a read that was counted in `readers_`.
  absl::Status Await(Reader& reader, const Plan& plan, const Context& context);
  // Guesses the blocks to read ahead after `plan`, and marks them as on their
  // way. `fetched` is how many of the plan's blocks this read must download.
  std::vector<uint64_t> ClaimAhead(const Plan& plan, uint64_t fetched);
  // Whether the block is neither here nor on its way. Needs the lock.
  bool IsMissing(uint64_t block) const;

  const std::shared_ptr<DiskCache> disk_;
  const std::shared_ptr<ReadAheadRoom> room_;
  const std::string key_;
  const uint64_t size_;

  absl::Mutex mutex_;
  absl::flat_hash_map<uint64_t, std::vector<Waiter>> on_the_way_;
  absl::flat_hash_map<uint64_t, Kept> kept_;
  // The begin and end of each run that no download has claimed yet.
  std::multiset<std::pair<uint64_t, uint64_t>> queued_;
  // Calls that are under way, and expectations.
  int readers_ = 0;
  // Since an expectation last found no other reader.
  uint64_t delivered_bytes_ = 0;
  // Downloads go on until this time even with no reader, since a stream has
  // none between two of its reads.
  absl::Time wanted_until_;
  // Counts the blocks that were fetched and then read.
  uint64_t used_ = 0;
  // Where the last read of such a block ended.
  uint64_t last_end_ = 0;
  // Fetched on a guess and not yet read.
  absl::flat_hash_set<uint64_t> unused_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_BLOCKS_BLOCK_EXCHANGE_H_
