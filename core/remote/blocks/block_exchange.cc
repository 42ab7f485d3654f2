#include "core/remote/blocks/block_exchange.h"

#include <algorithm>
#include <bitset>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

constexpr uint64_t kBlocksPerRequest = 4 * kMiB / kBlockBytes;
constexpr uint64_t kMaxBlocksAhead = 64 * kMiB / kBlockBytes;
// A read of fewer blocks triggers no read-ahead, unless it continues the last
// read. It is probably a parser jumping from one header to the next.
constexpr uint64_t kMinStreamBlocks = 4;
// One unread block may be fetched ahead for this many that readers have used,
// which bounds the bytes fetched for nothing.
constexpr uint64_t kUsedPerUnused = 4;
constexpr absl::Duration kPatience = absl::Seconds(5);

void Copy(absl::string_view block, const std::vector<ReadRange>& pieces) {
  for (const ReadRange& piece : pieces) {
    block.copy(piece.destination.data(), piece.destination.size(),
               piece.offset);
  }
}

BlockRun BlocksOf(const ByteExtent& extent) {
  if (extent.length == 0) return {};
  return {extent.offset / kBlockBytes,
          CeilDivide(extent.offset + extent.length, kBlockBytes)};
}

}  // namespace

// Keeps downloads going, and blocks in memory, for a reader that is to come.
struct BlockExchange::Expectation {
  explicit Expectation(std::shared_ptr<BlockExchange> owner)
      : exchange(std::move(owner)) {
    const absl::MutexLock lock(&exchange->mutex_);
    if (exchange->readers_++ == 0) exchange->delivered_bytes_ = 0;
  }
  Expectation(const Expectation&) = delete;
  Expectation& operator=(const Expectation&) = delete;
  ~Expectation() {
    const absl::MutexLock lock(&exchange->mutex_);
    --exchange->readers_;
    for (const uint64_t block : kept) {
      if (--exchange->kept_[block].expectations == 0)
        exchange->kept_.erase(block);
    }
  }

  const std::shared_ptr<BlockExchange> exchange;
  std::shared_ptr<const ReadAheadRoom::Grant> grant;
  // The blocks for which it is counted in `kept_`.
  std::vector<uint64_t> kept;
};

absl::Status BlockExchange::Read(absl::Span<const ReadRange> ranges,
                                 const Starter& start, const Context& context) {
  Plan plan;
  for (ReadRange rest : ranges) {
    while (!rest.destination.empty()) {
      const uint64_t within = rest.offset % kBlockBytes;
      const absl::Span<char> piece =
          rest.destination.subspan(0, kBlockBytes - within);
      plan[rest.offset / kBlockBytes].push_back({within, piece});
      rest.offset += piece.size();
      rest.destination.remove_prefix(piece.size());
    }
  }
  return Carry(plan, start, context);
}

absl::Status BlockExchange::Fetch(absl::Span<const ByteExtent> extents,
                                  const Starter& start,
                                  const Context& context) {
  constexpr size_t kMostBlocksAtOnce = 128 * kMiB / kBlockBytes;
  Plan plan;
  for (const ByteExtent& extent : extents) {
    for (BlockRun run = BlocksOf(extent); run.begin < run.end; ++run.begin) {
      plan.try_emplace(run.begin);
      if (plan.size() == kMostBlocksAtOnce)
        RETURN_IF_ERROR(Carry(std::exchange(plan, {}), start, context));
    }
  }
  return Carry(plan, start, context);
}

bool BlockExchange::IsMissing(uint64_t block) const {
  const auto kept = kept_.find(block);
  return !on_the_way_.contains(block) &&
         (kept == kept_.end() || kept->second.bytes == nullptr) &&
         !disk_->Has(key_, block);
}

bool BlockExchange::Expect(absl::Span<const ByteExtent> extents,
                           const Starter& start, Expectations& expectations) {
  if (ignores_ranges) return true;
  std::vector<uint64_t> blocks;
  for (const ByteExtent& extent : extents) {
    for (BlockRun run = BlocksOf(extent); run.begin < run.end; ++run.begin)
      blocks.push_back(run.begin);
  }
  std::sort(blocks.begin(), blocks.end());
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());

  auto expectation = std::make_shared<Expectation>(shared_from_this());
  std::vector<uint64_t> missing;
  {
    const absl::MutexLock lock(&mutex_);
    for (const uint64_t block : blocks) {
      if (IsMissing(block)) missing.push_back(block);
    }
  }
  if (!missing.empty()) {
    // Not under the lock, since the memory budget may close files to make room.
    expectation->grant = room_->TryTake(missing.size() * kBlockBytes);
    if (expectation->grant == nullptr) return false;
  }
  {
    const absl::MutexLock lock(&mutex_);
    std::erase_if(missing, [&](uint64_t block) { return !IsMissing(block); });
    for (const uint64_t block : missing) {
      on_the_way_.try_emplace(block);
      if (expectation->grant->in_memory())
        kept_[block].grant = expectation->grant;
    }
    for (const uint64_t block : blocks) {
      // It is no longer a guess.
      unused_.erase(block);
      if (const auto kept = kept_.find(block); kept != kept_.end()) {
        ++kept->second.expectations;
        expectation->kept.push_back(block);
      }
    }
  }
  expectations.push_back(std::move(expectation));
  StartRuns(missing, /*urgent=*/false, start);
  return true;
}

absl::StatusOr<DiskPlace> BlockExchange::ImmutablePlace(
    ByteExtent extent, const Starter& start, const Context& context) {
  const BlockRun run = BlocksOf(extent);
  const Plan plan = {{run.begin, {}}};
  Hurry(plan, start);
  Reader reader;
  {
    const absl::MutexLock lock(&mutex_);
    // Read() serves what is only in memory, and keeps the account of guesses.
    if ((kept_.contains(run.begin) && !disk_->Has(key_, run.begin)) ||
        unused_.contains(run.begin)) {
      return DiskPlace();
    }
    if (const auto waiters = on_the_way_.find(run.begin);
        waiters != on_the_way_.end()) {
      // A block that the disk will not keep must go to a reader's buffer.
      if (room_->disk_bytes() == 0) return DiskPlace();
      waiters->second.push_back({&reader, &plan.begin()->second});
      ++reader.awaited;
    }
    ++readers_;
  }
  const absl::Status status = Await(reader, plan, context);
  if (absl::IsCancelled(status)) return DiskPlace();
  RETURN_IF_ERROR(status);

  DiskPlace place =
      disk_->OpenReader(key_, run.begin).Place(run.begin, run.end);
  const uint64_t skipped = extent.offset % kBlockBytes;
  if (place.length <= skipped) return DiskPlace();
  place.offset += skipped;
  place.length = std::min(place.length - skipped, extent.length);
  return place;
}

void BlockExchange::StartRuns(const std::vector<uint64_t>& blocks, bool urgent,
                              const Starter& start) {
  for (size_t i = 0; i < blocks.size();) {
    BlockRun run = {blocks[i], blocks[i]};
    for (; i < blocks.size() && blocks[i] == run.end &&
           run.end - run.begin < kBlocksPerRequest;
         ++i) {
      ++run.end;
    }
    {
      const absl::MutexLock lock(&mutex_);
      queued_.emplace(run.begin, run.end);
    }
    start(run, urgent);
  }
}

void BlockExchange::Hurry(const Plan& plan, const Starter& start) {
  const uint64_t first = plan.begin()->first;
  std::vector<BlockRun> needed;
  {
    const absl::MutexLock lock(&mutex_);
    for (auto run = queued_.lower_bound(
             {first - std::min(first, kBlocksPerRequest), 0});
         run != queued_.end() && run->first <= plan.rbegin()->first; ++run) {
      if (plan.lower_bound(run->first)->first < run->second)
        needed.push_back({run->first, run->second});
    }
  }
  for (const BlockRun run : needed) start(run, /*urgent=*/true);
}

bool BlockExchange::Claim(BlockRun run) {
  const absl::MutexLock lock(&mutex_);
  return !queued_.extract({run.begin, run.end}).empty();
}

absl::Status BlockExchange::Carry(const Plan& plan, const Starter& start,
                                  const Context& context) {
  if (plan.empty()) return absl::OkStatus();
  while (true) {
    absl::Status status = CarryOnce(plan, start, context);
    // Cancelled without this caller having left: the read joined a download
    // just as that was giving up for lack of readers. Try again.
    if (!absl::IsCancelled(status) || !context.Check().ok()) return status;
  }
}

absl::Status BlockExchange::CarryOnce(const Plan& plan, const Starter& start,
                                      const Context& context) {
  {
    const absl::MutexLock lock(&mutex_);
    ++readers_;
  }
  Reader reader;
  Segment::Reader segment;
  uint64_t segment_end = 0;
  std::string scratch;
  std::vector<uint64_t> missing;
  for (const auto& [block, pieces] : plan) {
    if (block >= segment_end) {
      segment = disk_->OpenReader(key_, block);
      segment_end = RoundUp(block + 1, Segment::kSlots);
    }
    if (CopyOrAwait(block, pieces, reader, segment, scratch))
      missing.push_back(block);
  }
  segment = {};
  const bool is_read = !plan.begin()->second.empty();
  if (is_read) Hurry(plan, start);
  StartRuns(missing, /*urgent=*/is_read, start);
  if (is_read)
    StartRuns(ClaimAhead(plan, missing.size()), /*urgent=*/false, start);
  return Await(reader, plan, context);
}

bool BlockExchange::CopyFromMemory(uint64_t block, const Pieces& pieces) {
  std::shared_ptr<const std::string> bytes;
  {
    const absl::MutexLock lock(&mutex_);
    if (const auto kept = kept_.find(block); kept != kept_.end())
      bytes = kept->second.bytes;
  }
  if (bytes == nullptr) return false;
  Copy(*bytes, pieces);
  // A pin needs the block on the disk, which may have evicted it since it came.
  if (pieces.empty() && size_ <= disk_->capacity() && !disk_->Has(key_, block))
    disk_->Put(key_, block, *bytes);
  return true;
}

bool BlockExchange::CopyFromDisk(Segment::Reader& segment, uint64_t block,
                                 const Pieces& pieces,
                                 std::string& scratch) const {
  if (pieces.empty()) return segment.Verify(block);
  if (!segment.Has(block)) return false;
  if (pieces.size() == 1 && pieces[0].destination.size() == BlockLength(block))
    return segment.Read(block, pieces[0].destination);
  scratch.resize(BlockLength(block));
  if (!segment.Read(block, absl::MakeSpan(scratch))) return false;
  Copy(scratch, pieces);
  return true;
}

bool BlockExchange::CopyOrAwait(uint64_t block, const Pieces& pieces,
                                Reader& reader, Segment::Reader& segment,
                                std::string& scratch) {
  for (bool first = true;; first = false) {
    if (CopyFromMemory(block, pieces) ||
        CopyFromDisk(segment, block, pieces, scratch)) {
      return false;
    }
    {
      const absl::MutexLock lock(&mutex_);
      if (const auto kept = kept_.find(block);
          kept != kept_.end() && kept->second.bytes != nullptr) {
        Copy(*kept->second.bytes, pieces);
        return false;
      }
      if (!first || on_the_way_.contains(block) || !disk_->Has(key_, block)) {
        const auto [waiters, is_new] = on_the_way_.try_emplace(block);
        waiters->second.push_back({&reader, &pieces});
        ++reader.awaited;
        return is_new;
      }
    }
    // The block has arrived since the segment was opened.
    segment = disk_->OpenReader(key_, block);
  }
}

std::vector<uint64_t> BlockExchange::ClaimAhead(const Plan& plan,
                                                uint64_t fetched) {
  const absl::MutexLock lock(&mutex_);
  for (const auto& [block, pieces] : plan) fetched += unused_.erase(block);
  used_ += fetched;
  const uint64_t next = plan.rbegin()->first + 1;
  // Read ahead only for contiguous reads. Gaps suggest a slice of a tensor, and
  // reading ahead would fetch the bytes that it skips.
  const uint64_t first = plan.begin()->first;
  const bool is_stream =
      plan.size() == next - first && (plan.size() >= kMinStreamBlocks ||
                                      (first <= last_end_ && last_end_ < next));
  std::vector<uint64_t> blocks;
  if (fetched > 0) last_end_ = next;
  if (fetched == 0 || !is_stream || ignores_ranges) return blocks;

  const uint64_t allowed = used_ / kUsedPerUnused;
  const uint64_t window =
      std::min({allowed, kMaxBlocksAhead, max_bytes_ahead() / kBlockBytes});
  const uint64_t file_end = CeilDivide(size_, kBlockBytes);
  const uint64_t end = std::min(next + window, file_end);
  for (uint64_t block = next;
       block < end && unused_.size() + blocks.size() < allowed; ++block) {
    if (!unused_.contains(block) && IsMissing(block)) blocks.push_back(block);
  }
  // Wait until a good part of the window is free, so that the requests are
  // fewer and larger.
  if (end < file_end &&
      blocks.size() < std::min(window / 4, kBlocksPerRequest)) {
    return {};
  }
  for (const uint64_t block : blocks) {
    unused_.insert(block);
    on_the_way_.try_emplace(block);
  }
  return blocks;
}

absl::Status BlockExchange::Await(Reader& reader, const Plan& plan,
                                  const Context& context) {
  const auto is_done = [&] {
    return reader.awaited == 0 || !reader.failure.ok();
  };
  const absl::MutexLock lock(&mutex_);
  while (!mutex_.AwaitWithTimeout(absl::Condition(&is_done), kPollInterval)) {
    reader.failure = context.Check();
  }
  --readers_;
  if (reader.failure.ok()) {
    wanted_until_ = absl::Now() + kPatience;
    return absl::OkStatus();
  }
  wanted_until_ = absl::InfinitePast();
  for (const auto& [block, pieces] : plan) {
    if (const auto found = on_the_way_.find(block);
        found != on_the_way_.end()) {
      std::erase_if(found->second, [&](const Waiter& waiter) {
        return waiter.reader == &reader;
      });
    }
  }
  return reader.failure;
}

void BlockExchange::Deliver(uint64_t first_block, absl::string_view bytes) {
  const uint64_t count = CeilDivide(bytes.size(), kBlockBytes);
  const auto part = [bytes](uint64_t begin, uint64_t end) {
    return bytes.substr(begin * kBlockBytes, (end - begin) * kBlockBytes);
  };
  std::bitset<Segment::kSlots> is_kept;
  bool fills_disk = false;
  {
    const absl::MutexLock lock(&mutex_);
    for (uint64_t i = 0; i < count; ++i)
      is_kept[i] = kept_.contains(first_block + i);
    delivered_bytes_ += bytes.size();
    fills_disk = size_ > disk_->capacity() && delivered_bytes_ > disk_->room();
  }
  // Once a file has filled the disk, writing more of it only evicts the rest.
  const auto is_written = [&](uint64_t i) {
    return !(fills_disk && is_kept[i]) && !disk_->Has(key_, first_block + i);
  };
  for (uint64_t begin = 0, end = 0; begin < count; begin = ++end) {
    while (end < count && is_written(end)) ++end;
    if (end > begin) disk_->Put(key_, first_block + begin, part(begin, end));
  }
  // Made before taking the lock, since fresh memory is slow to touch.
  std::vector<std::shared_ptr<const std::string>> copies(count);
  for (uint64_t i = 0; i < count; ++i) {
    if (is_kept[i]) copies[i] = std::make_shared<std::string>(part(i, i + 1));
  }
  const absl::MutexLock lock(&mutex_);
  for (uint64_t i = 0; i < count; ++i) {
    const absl::string_view block = part(i, i + 1);
    if (const auto kept = kept_.find(first_block + i);
        kept != kept_.end() && is_kept[i]) {
      kept->second.bytes = std::move(copies[i]);
    }
    const auto waiters = on_the_way_.extract(first_block + i);
    if (!waiters) continue;
    for (const Waiter& waiter : waiters.mapped()) {
      Copy(block, *waiter.pieces);
      --waiter.reader->awaited;
    }
  }
}

void BlockExchange::Fail(BlockRun run, const absl::Status& status) {
  const absl::MutexLock lock(&mutex_);
  for (uint64_t block = run.begin; block < run.end; ++block) {
    const auto waiters = on_the_way_.extract(block);
    if (!waiters) continue;
    unused_.erase(block);
    for (const Waiter& waiter : waiters.mapped()) {
      waiter.reader->failure.Update(status);
    }
  }
}

void BlockExchange::Trim(BlockRun& run) {
  const absl::MutexLock lock(&mutex_);
  while (run.begin < run.end && !on_the_way_.contains(run.begin)) ++run.begin;
}

absl::Status BlockExchange::CheckWanted() {
  const absl::MutexLock lock(&mutex_);
  if (readers_ > 0 || absl::Now() < wanted_until_) return absl::OkStatus();
  return Error(reason::kCallCancelled, "the download has no reader left");
}

}  // namespace loadstone
