#include "core/tensor/stored_extents.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/tensor/computation.h"
#include "core/tensor/descend.h"
#include "core/tensor/recipe.h"

namespace loadstone {
namespace {

// A box that is on its way down to stored bytes.
struct WantedBox {
  const Recipe* recipe;
  Box box;
};

absl::Status GiveExtents(const Recipe& recipe, Box box, ExtentSink sink) {
  // No block of the disk cache fits in a smaller gap.
  constexpr int64_t kLeastSkippedBytes = 64 * kKiB;
  const Recipe::Stored& stored = *recipe.As<Recipe::Stored>();
  const int64_t bits = BitWidth(recipe.dtype());
  std::sort(box.axes.begin(), box.axes.end(),
            [](const BoxAxis& a, const BoxAxis& b) {
              return a.in_stride > b.in_stride;
            });
  // The inner axes, whose gaps are small, make up one extent.
  int64_t length = 1;
  for (; !box.axes.empty(); box.axes.pop_back()) {
    const BoxAxis& axis = box.axes.back();
    if (axis.in_stride - length >= kLeastSkippedBytes * 8 / bits) break;
    length += (axis.extent - 1) * axis.in_stride;
  }
  absl::Status status;
  ForEachIndex(box.axes, box.in_offset, 0, [&](int64_t from, int64_t) {
    const uint64_t begin = from * bits / 8;
    const uint64_t end = CeilDivide((from + length) * bits, 8);
    status = sink(stored.file, {stored.offset + begin, end - begin});
    return status.ok();
  });
  return status;
}

// The stretch of `input` that lies as far into it as `box` does into `result`.
Box SameStretch(const Recipe& result, const Box& box, const LazyTensor& input) {
  // A small input, such as a factor of a product, is often needed whole.
  constexpr uint64_t kWholeBytes = kMiB;
  const int64_t count = input.element_count();
  if (input.size_bytes() <= kWholeBytes) return Box::Run(0, count);
  int64_t last = box.in_offset;
  for (const BoxAxis& axis : box.axes)
    last += (axis.extent - 1) * axis.in_stride;
  const double scale = static_cast<double>(count) / result.element_count();
  const int64_t begin = std::min<int64_t>(box.in_offset * scale, count - 1);
  const int64_t end =
      std::clamp<int64_t>(std::ceil((last + 1) * scale), begin + 1, count);
  return Box::Run(begin, end - begin);
}

void AddInputs(const Recipe& recipe, const Box& box, WalkedComputations* walked,
               std::vector<WantedBox>& pending) {
  const Computation& computation = *recipe.As<Recipe::Computed>()->computation;
  if (walked != nullptr && !walked->insert(&computation).second) return;
  for (const LazyTensor& input : computation.description().inputs) {
    if (input.element_count() == 0) continue;
    pending.push_back({&input.recipe(),
                       walked == nullptr ? SameStretch(recipe, box, input)
                                         : Box::Run(0, input.element_count())});
  }
}

}  // namespace

absl::Status ForEachStoredExtent(const LazyTensor& tensor, ByteExtent part,
                                 WalkedComputations* walked, ExtentSink sink,
                                 const Context& context) {
  constexpr int kStepsBetweenChecks = 1024;
  const int bits = BitWidth(tensor.dtype());
  const int64_t first = part.offset * 8 / bits;
  const int64_t end =
      std::min<int64_t>(CeilDivide((part.offset + part.length) * 8, bits),
                        tensor.element_count());
  if (part.length == 0 || first >= end) return absl::OkStatus();
  std::vector<WantedBox> pending = {
      {&tensor.recipe(), Box::Run(first, end - first)}};
  uint64_t steps = 0;
  while (!pending.empty()) {
    const Recipe* recipe = pending.back().recipe;
    Box box = std::move(pending.back().box);
    pending.pop_back();
    const auto set_aside = [&](Box rest) {
      pending.push_back({recipe, std::move(rest)});
    };
    // Each step gives the recipe below, or null once the box is dealt with.
    absl::Status status;
    while (recipe != nullptr) {
      if (++steps % kStepsBetweenChecks == 0) RETURN_IF_ERROR(context.Check());
      recipe = recipe->Visit(
          [&](const Recipe::Stored&) -> const Recipe* {
            status = GiveExtents(*recipe, box, sink);
            return nullptr;
          },
          [&](const Recipe::Converted& converted) {
            return converted.source.get();
          },
          [&](const Recipe::Strided& strided) {
            return Descend(strided, box, set_aside).get();
          },
          [&](const Recipe::Join& join) {
            return Descend(join, box, set_aside).get();
          },
          [&](const Recipe::Computed&) -> const Recipe* {
            AddInputs(*recipe, box, walked, pending);
            return nullptr;
          });
    }
    RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace loadstone
