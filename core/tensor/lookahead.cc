#include "core/tensor/lookahead.h"

#include <algorithm>
#include <utility>

#include "core/base/status.h"
#include "core/tensor/recipe.h"
#include "core/tensor/stored_extents.h"

namespace loadstone {
namespace {

// A connection to S3 carries about 90 MB/s, so one stream needs some fifty
// requests under way to reach the speed of a fast network.
constexpr uint64_t kWindowBytes = 256 * kMiB;
// A stream starts with small requests, which end sooner, and goes on with large
// ones, which spend less of their time waiting for the first byte.
constexpr uint64_t kSmallestBatchBytes = kMiB;
constexpr uint64_t kLargestBatchBytes = 4 * kMiB;
// These bound memory. What passes them is read with no notice, only slower.
constexpr size_t kMostRuns = size_t{1} << 18;
constexpr size_t kMostExtentsInStep = size_t{1} << 14;
// An extent costs at least a block of the disk cache.
constexpr uint64_t kLeastExtentBytes = 64 * kKiB;

}  // namespace

bool Lookahead::Add(const LazyTensor& tensor, uint64_t begin, uint64_t end) {
  if (added_runs_ == kMostRuns) return false;
  ++added_runs_;
  if (begin < end && tensor.recipe().is_remote())
    runs_.push_back({tensor, {begin, end - begin}, added_bytes_});
  added_bytes_ += end - begin;
  return true;
}

void Lookahead::MoveTo(uint64_t position) {
  while (!expected_.empty() && expected_.front().until <= position) {
    expected_bytes_ -= expected_.front().bytes;
    expected_.pop_front();
  }
  while (!planned_.empty() || !runs_.empty()) {
    if (planned_.empty()) {
      if (expected_bytes_ >= kWindowBytes) return;
      PlanStep();
      continue;
    }
    Batch& batch = planned_.front();
    if (batch.until > position) {
      // What is being read now, such as all of a transposed tensor, is expected
      // whatever its size.
      if (batch.from > position && expected_bytes_ >= kWindowBytes) return;
      if (!batch.file->Expect(batch.extents, batch.expectations)) return;
      expected_bytes_ += batch.bytes;
      batch.extents = std::vector<ByteExtent>();
      expected_.push_back(std::move(batch));
    }
    planned_.pop_front();
  }
}

uint64_t Lookahead::BatchBytes() const {
  return std::clamp(planned_bytes_ / 8 / kMiB * kMiB, kSmallestBatchBytes,
                    kLargestBatchBytes);
}

void Lookahead::PlanStep() {
  size_t extents = 0;
  // Small tensors share a batch.
  for (uint64_t room = BatchBytes();
       room > 0 && !runs_.empty() && extents < kMostExtentsInStep;) {
    Run& rest = runs_.front();
    Run step = rest;
    // Any part of a transposed tensor is spread over all its stored bytes.
    if (rest.tensor.recipe().spread() == 0)
      step.part.length = std::min(step.part.length, room);
    const auto plan = [&](const FilePtr& file, ByteExtent extent) {
      if (file->is_remote()) PlanExtent(file, extent, step);
      return ++extents < kMostExtentsInStep ? absl::OkStatus()
                                            : absl::CancelledError();
    };
    ForEachStoredExtent(step.tensor, step.part, nullptr, plan, context_)
        .IgnoreError();
    room -= std::min(room, step.part.length);
    rest.part.offset += step.part.length;
    rest.part.length -= step.part.length;
    rest.position += step.part.length;
    if (rest.part.length == 0) runs_.pop_front();
  }
}

void Lookahead::PlanExtent(const FilePtr& file, ByteExtent extent,
                           const Run& step) {
  while (extent.length > 0) {
    if (planned_.empty() || planned_.back().file != file ||
        planned_.back().bytes >= BatchBytes()) {
      planned_.push_back({.file = file, .from = step.position});
    }
    Batch& batch = planned_.back();
    const uint64_t length = std::min(extent.length, BatchBytes() - batch.bytes);
    uint64_t cost = length;
    if (!batch.extents.empty() &&
        batch.extents.back().offset + batch.extents.back().length ==
            extent.offset) {
      batch.extents.back().length += length;
    } else {
      batch.extents.push_back({extent.offset, length});
      cost = std::max(length, kLeastExtentBytes);
    }
    batch.bytes += cost;
    batch.until = step.position + step.part.length;
    planned_bytes_ += cost;
    extent.offset += length;
    extent.length -= length;
  }
}

}  // namespace loadstone
