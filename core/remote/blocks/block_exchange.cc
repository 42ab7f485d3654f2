#include "core/remote/blocks/block_exchange.h"

#include <algorithm>
#include <string>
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

// `blocks` are in order.
void StartRuns(const std::vector<uint64_t>& blocks, bool urgent,
               const BlockExchange::Starter& start) {
  for (size_t i = 0; i < blocks.size();) {
    BlockRun run = {blocks[i], blocks[i]};
    for (; i < blocks.size() && blocks[i] == run.end &&
           run.end - run.begin < kBlocksPerRequest;
         ++i) {
      ++run.end;
    }
    start(run, urgent);
  }
}

}  // namespace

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
  if (plan.empty()) return absl::OkStatus();
  while (true) {
    absl::Status status = ReadOnce(plan, start, context);
    // Cancelled without this caller having left: the read joined a download
    // just as that was giving up for lack of readers. Try again.
    if (!absl::IsCancelled(status) || !context.Check().ok()) return status;
  }
}

absl::Status BlockExchange::ReadOnce(const Plan& plan, const Starter& start,
                                     const Context& context) {
  {
    const absl::MutexLock lock(&mutex_);
    ++readers_;
  }
  Reader reader;
  std::string scratch;
  std::vector<uint64_t> missing;
  for (const auto& [block, pieces] : plan) {
    if (CopyOrAwait(block, pieces, reader, scratch)) missing.push_back(block);
  }
  StartRuns(missing, /*urgent=*/true, start);
  StartRuns(ClaimAhead(plan, missing.size()), /*urgent=*/false, start);
  return Await(reader, plan, context);
}

bool BlockExchange::CopyOrAwait(uint64_t block, const Pieces& pieces,
                                Reader& reader, std::string& scratch) {
  const uint64_t length = std::min(kBlockBytes, size_ - block * kBlockBytes);
  for (bool first = true;; first = false) {
    if (disk_->Get(key_, block, scratch) && scratch.size() == length) {
      Copy(scratch, pieces);
      return false;
    }
    const absl::MutexLock lock(&mutex_);
    // The block may have arrived between Get() and taking the lock.
    if (first && !on_the_way_.contains(block) && disk_->Has(key_, block)) {
      continue;
    }
    const auto [waiters, is_new] = on_the_way_.try_emplace(block);
    waiters->second.push_back({&reader, &pieces});
    ++reader.awaited;
    return is_new;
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
    if (!unused_.contains(block) && !on_the_way_.contains(block) &&
        !disk_->Has(key_, block)) {
      blocks.push_back(block);
    }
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

void BlockExchange::Deliver(uint64_t block, absl::string_view bytes) {
  if (!disk_->Has(key_, block)) disk_->Put(key_, block, bytes);
  const absl::MutexLock lock(&mutex_);
  const auto waiters = on_the_way_.extract(block);
  if (!waiters) return;
  for (const Waiter& waiter : waiters.mapped()) {
    Copy(bytes, *waiter.pieces);
    --waiter.reader->awaited;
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
