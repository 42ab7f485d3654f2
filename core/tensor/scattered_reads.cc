#include "core/tensor/scattered_reads.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "absl/algorithm/container.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

// These take 2 MiB.
constexpr size_t kMostScatteredElements = 128 << 10;
// The parts of a join take turns, so a few groups are filled side by side.
constexpr size_t kMostScatteredGroups = 16;
// Copying a gap this small costs less than one more read.
constexpr uint64_t kLargestScatteredGap = 1 * kKiB;
constexpr uint64_t kScatteredBatchBytes = 256 * kKiB;

}  // namespace

absl::Status ScatteredReads::Add(const Recipe& recipe, const Box& box,
                                 absl::Span<const Conversion> chain,
                                 char* out) {
  const Recipe::Stored& stored = *recipe.As<Recipe::Stored>();
  auto group = absl::c_find_if(groups_, [&](const Group& other) {
    return other.file == stored.file.get() && other.dtype == recipe.dtype() &&
           absl::c_equal(other.chain, chain);
  });
  if (group == groups_.end()) {
    if (groups_.size() == kMostScatteredGroups) {
      RETURN_IF_ERROR(Flush());
      groups_.clear();
    }
    group = groups_.insert(
        groups_.end(),
        {stored.file.get(), recipe.dtype(), {chain.begin(), chain.end()}});
  }
  const int64_t in_width = UnpackedWidth(recipe.dtype());
  const int64_t out_width =
      chain.empty() ? in_width : UnpackedWidth(chain.front().to);
  absl::Status status;
  ForEachIndex(box.axes, box.in_offset, box.out_offset,
               [&](int64_t from, int64_t to) {
                 group->elements.push_back(
                     {stored.offset + from * in_width, out + to * out_width});
                 if (++count_ == kMostScatteredElements) status = Flush();
                 return status.ok();
               });
  return status;
}

absl::Status ScatteredReads::Flush() {
  for (Group& group : groups_) {
    RETURN_IF_ERROR(Read(group));
    group.elements = std::vector<Element>();
  }
  count_ = 0;
  return absl::OkStatus();
}

absl::Status ScatteredReads::Read(Group& group) const {
  absl::c_sort(group.elements, [](const Element& a, const Element& b) {
    return a.offset < b.offset;
  });
  const size_t in_width = UnpackedWidth(group.dtype);
  const size_t out_width =
      group.chain.empty() ? in_width : UnpackedWidth(group.chain.front().to);
  std::string staged;
  std::vector<ReadRange> ranges;
  // Where in `staged` each element of the batch lies.
  std::vector<uint32_t> positions;
  std::string packed;
  std::string converted;
  for (absl::Span<const Element> rest = group.elements; !rest.empty();
       rest.remove_prefix(positions.size())) {
    staged.resize(kScatteredBatchBytes + kLargestScatteredGap + in_width);
    ranges.clear();
    positions.clear();
    // The ranges so far take `used` bytes, and the last ends at `end`.
    uint64_t used = 0;
    uint64_t end = 0;
    for (const Element& element : rest) {
      if (used > kScatteredBatchBytes || positions.size() == 16 << 10) break;
      if (ranges.empty() || element.offset > end + kLargestScatteredGap) {
        ranges.push_back({element.offset, {staged.data() + used, 0}});
        end = element.offset;
      }
      used += element.offset + in_width - end;
      end = element.offset + in_width;
      ReadRange& range = ranges.back();
      range.destination = {range.destination.data(), end - range.offset};
      positions.push_back(used - in_width);
    }
    RETURN_IF_ERROR(group.file->Read(ranges, context_));

    // Only the elements themselves are converted. A gap might hold a value that
    // the cast refuses.
    packed.resize(positions.size() * in_width);
    for (size_t i = 0; i < positions.size(); ++i)
      std::memcpy(&packed[i * in_width], &staged[positions[i]], in_width);
    if (!group.chain.empty()) {
      converted.resize(positions.size() * out_width);
      RETURN_IF_ERROR(Convert(group.chain, packed.data(), converted.data(),
                              positions.size()));
    }
    const std::string& made = group.chain.empty() ? packed : converted;
    for (size_t i = 0; i < positions.size(); ++i)
      std::memcpy(rest[i].place, &made[i * out_width], out_width);
  }
  return absl::OkStatus();
}

}  // namespace loadstone
