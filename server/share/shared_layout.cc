#include "server/share/shared_layout.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <future>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/band_pool.h"
#include "core/tensor/fill.h"
#include "core/tensor/lookahead.h"
#include "loadstone/v1/model_service.pb.h"
#include "server/share/shared_pages.h"

namespace loadstone {
namespace {

constexpr uint64_t kAlignment = 64;
// A thread writes about this much at a time. Those pages count towards the
// server's resident memory while it does.
constexpr uint64_t kWindowBytes = 16 * kMiB;
static_assert(kWindowBytes % SharedPages::kHugePageBytes == 0);
constexpr uint64_t kMaxThreads = 8;

// Calls `work` for each number below `count`, until a call fails.
absl::Status InParallel(uint64_t count,
                        absl::FunctionRef<absl::Status(uint64_t)> work) {
  std::atomic<uint64_t> next = 0;
  const auto run = [&] {
    absl::Status status;
    for (uint64_t i = 0; status.ok() && (i = next++) < count;) status = work(i);
    next = count;
    return status;
  };
  const uint64_t threads = std::min<uint64_t>(
      {std::thread::hardware_concurrency(), kMaxThreads, count});
  std::vector<std::future<absl::Status>> others;
  for (uint64_t i = 1; i < threads; ++i) {
    others.push_back(std::async(std::launch::async, run));
  }
  absl::Status status = run();
  for (std::future<absl::Status>& other : others) status.Update(other.get());
  return status;
}

}  // namespace

SharedLayout::SharedLayout(const ResolvedView& view) {
  // Protobuf reads concatenated messages as one, with their lists joined. So
  // the index is built by serializing a message of one entry for each tensor.
  v1::SharedTensorIndex one;
  v1::SharedTensorIndex::Entry& entry = *one.add_tensors();
  std::vector<uint64_t> offsets;
  for (size_t i = 0; i < view.tensors().size(); ++i) {
    view.Describe(i, *entry.mutable_info());
    const size_t original = view.OriginalOf(i);
    offsets.push_back(original == i ? index_offset_ : offsets[original]);
    entry.set_offset(offsets.back());
    one.AppendToString(&index_);
    if (original != i) continue;
    placed_.push_back({index_offset_, &view.tensors()[i]});
    index_offset_ += RoundUp(entry.info().size_bytes(), kAlignment);
  }
  // An empty file cannot be mapped.
  index_offset_ = std::max(index_offset_, kAlignment);
}

absl::StatusOr<Descriptor> SharedLayout::MakeSealedFile(
    const Context& context) const {
  Descriptor file(memfd_create("loadstone", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.valid() || ftruncate(file.get(), size_bytes()) != 0)
    return SystemError(errno, "make shared memory");
  RETURN_IF_ERROR(WriteTensors(file, context));
  RETURN_IF_ERROR(file.WriteAt(index_offset_, index_));
  if (fcntl(file.get(), F_ADD_SEALS,
            F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return SystemError(errno, "seal shared memory");
  }
  return file;
}

absl::Status SharedLayout::WriteTensors(const Descriptor& file,
                                        const Context& context) const {
  ASSIGN_OR_RETURN(const SharedPages pages,
                   SharedPages::Map(file, index_offset_));
  RETURN_IF_ERROR(
      InParallel(CeilDivide(index_offset_, kWindowBytes), [&](uint64_t i) {
        RETURN_IF_ERROR(context.Check());
        return pages.Allocate(i * kWindowBytes,
                              std::min((i + 1) * kWindowBytes, index_offset_));
      }));
  const std::vector<uint64_t> edges = WindowEdges();
  Lookahead lookahead(context);
  absl::Mutex lookahead_mutex;
  for (const Placed& placed : placed_) {
    const LazyTensor& tensor = *placed.tensor->tensor;
    lookahead.Add(tensor, 0, tensor.size_bytes());
  }
  return InParallel(edges.size() - 1, [&](uint64_t i) {
    {
      // The padding between tensors is too little to matter here.
      const absl::MutexLock lock(&lookahead_mutex);
      lookahead.MoveTo(edges[i]);
    }
    return pages.Write(edges[i], edges[i + 1], [&](absl::Span<char> window) {
      return FillWindow(edges[i], window, context);
    });
  });
}

std::vector<uint64_t> SharedLayout::WindowEdges() const {
  std::vector<uint64_t> edges = {0};
  for (const Placed& placed : placed_) {
    const LazyTensor& tensor = *placed.tensor->tensor;
    for (uint64_t done = 0, step = 0; done < tensor.size_bytes();
         done += step) {
      const uint64_t band =
          PreferredFillBytes(tensor, done, BandPool::kLargestBytes);
      step = band == 0 ? kWindowBytes : band;
      const uint64_t begin = placed.offset + done;
      const uint64_t end = begin + std::min(step, tensor.size_bytes() - done);
      if (begin > edges.back() && end - edges.back() > kWindowBytes) {
        edges.push_back(begin);
      }
    }
  }
  edges.push_back(index_offset_);
  return edges;
}

absl::Status SharedLayout::FillWindow(uint64_t begin, absl::Span<char> window,
                                      const Context& context) const {
  const uint64_t end = begin + window.size();
  auto placed = std::partition_point(
      placed_.begin(), placed_.end(), [&](const Placed& other) {
        return other.offset + other.tensor->tensor->size_bytes() <= begin;
      });
  ReadAhead read_ahead;
  for (; placed != placed_.end() && placed->offset < end; ++placed) {
    const LazyTensor& tensor = *placed->tensor->tensor;
    const uint64_t from = std::max(begin, placed->offset);
    const uint64_t to = std::min(end, placed->offset + tensor.size_bytes());
    const absl::Status status =
        Fill(tensor, from - placed->offset,
             window.subspan(from - begin, to - from), context, &read_ahead);
    if (!status.ok())
      return Annotate(status, "tensor " + Quote(placed->tensor->name));
  }
  return absl::OkStatus();
}

}  // namespace loadstone
