#include "core/tensor/prefetch.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/lookahead.h"
#include "core/tensor/recipe.h"
#include "core/tensor/stored_extents.h"

namespace loadstone {
namespace {

absl::Status FetchPart(const LazyTensor& tensor, ByteExtent part,
                       WalkedComputations& walked, const Context& context) {
  constexpr size_t kMostExtents = 4096;
  FilePtr file;
  std::vector<ByteExtent> extents;
  const auto flush = [&] {
    return extents.empty() ? absl::OkStatus()
                           : file->Fetch(std::exchange(extents, {}), context);
  };
  const auto collect = [&](const FilePtr& next, ByteExtent extent) {
    if (next != file || extents.size() == kMostExtents)
      RETURN_IF_ERROR(flush());
    file = next;
    extents.push_back(extent);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForEachStoredExtent(tensor, part, &walked, collect, context));
  return flush();
}

}  // namespace

absl::Status Prefetch(absl::Span<const NamedTensor> tensors,
                      absl::FunctionRef<absl::Status(uint64_t)> report,
                      const Context& context) {
  constexpr uint64_t kStepBytes = 8 * kMiB;
  Lookahead lookahead(context);
  for (const NamedTensor& named : tensors)
    lookahead.Add(*named.tensor, 0, named.tensor->size_bytes());
  uint64_t done = 0;
  for (const NamedTensor& named : tensors) {
    const LazyTensor& tensor = *named.tensor;
    const uint64_t size = tensor.size_bytes();
    // Any part of a transposed tensor is spread over all its stored bytes.
    const uint64_t step = tensor.recipe().spread() > 0 ? size : kStepBytes;
    WalkedComputations walked;
    for (uint64_t offset = 0; offset < size; offset += step) {
      RETURN_IF_ERROR(report(done));
      lookahead.MoveTo(done);
      const ByteExtent part = {offset, std::min(step, size - offset)};
      const absl::Status status = FetchPart(tensor, part, walked, context);
      if (!status.ok()) return Annotate(status, "tensor " + Quote(named.name));
      done += part.length;
    }
  }
  return absl::OkStatus();
}

}  // namespace loadstone
