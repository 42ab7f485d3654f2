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

#include "absl/cleanup/cleanup.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/tensor/fill.h"
#include "loadstone/v1/model_service.pb.h"

namespace loadstone {
namespace {

constexpr uint64_t kAlignment = 64;
// Only this much is mapped by a thread at a time, and so counts as the
// server's.
constexpr uint64_t kWindowBytes = 16 * kMiB;
constexpr uint64_t kMaxThreads = 8;

}  // namespace

SharedLayout::SharedLayout(const ResolvedView& view) {
  v1::SharedTensorIndex index;
  for (size_t i = 0; i < view.tensors().size(); ++i) {
    v1::SharedTensorIndex::Entry& entry = *index.add_tensors();
    *entry.mutable_info() = view.ToInfo(i);
    if (const size_t original = view.OriginalOf(i); original != i) {
      entry.set_offset(index.tensors(original).offset());
      continue;
    }
    entry.set_offset(index_offset_);
    placed_.push_back({index_offset_, &view.tensors()[i]});
    index_offset_ += RoundUp(entry.info().size_bytes(), kAlignment);
  }
  index_offset_ =
      std::max(index_offset_, kAlignment);  // An empty file cannot be mapped.
  index_ = index.SerializeAsString();
}

absl::StatusOr<Descriptor> SharedLayout::MakeSealedFile(
    const Context& context) const {
  Descriptor file(memfd_create("loadstone", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.valid() || ftruncate(file.get(), size_bytes()) != 0)
    return SystemError(errno, "make shared memory");
  RETURN_IF_ERROR(file.WriteAt(index_offset_, index_));

  std::atomic<uint64_t> next = 0;
  const auto fill = [&] {
    absl::Status status;
    for (uint64_t begin; status.ok() && (begin = next.fetch_add(kWindowBytes)) <
                                            index_offset_;) {
      status = FillWindow(
          file, begin, std::min(begin + kWindowBytes, index_offset_), context);
    }
    next = index_offset_;
    return status;
  };
  const uint64_t threads =
      std::min<uint64_t>({std::thread::hardware_concurrency(), kMaxThreads,
                          CeilDivide(index_offset_, kWindowBytes)});
  std::vector<std::future<absl::Status>> others;
  for (uint64_t i = 1; i < threads; ++i)
    others.push_back(std::async(std::launch::async, fill));
  absl::Status status = fill();
  for (std::future<absl::Status>& other : others) status.Update(other.get());
  RETURN_IF_ERROR(status);

  if (fcntl(file.get(), F_ADD_SEALS,
            F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return SystemError(errno, "seal shared memory");
  }
  return file;
}

absl::Status SharedLayout::FillWindow(const Descriptor& file, uint64_t begin,
                                      uint64_t end,
                                      const Context& context) const {
  // Allocating first turns a lack of memory into an error, not a signal.
  if (fallocate(file.get(), 0, begin, end - begin) != 0)
    return SystemError(errno, "allocate shared memory");
  void* const pages = mmap(nullptr, end - begin, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_POPULATE, file.get(), begin);
  if (pages == MAP_FAILED) return SystemError(errno, "map shared memory");
  const absl::Cleanup unmap = [&] { munmap(pages, end - begin); };

  auto placed = std::partition_point(
      placed_.begin(), placed_.end(), [&](const Placed& other) {
        return other.offset + other.tensor->tensor->size_bytes() <= begin;
      });
  for (; placed != placed_.end() && placed->offset < end; ++placed) {
    const LazyTensor& tensor = *placed->tensor->tensor;
    const uint64_t from = std::max(begin, placed->offset);
    const uint64_t to = std::min(end, placed->offset + tensor.size_bytes());
    RETURN_IF_ERROR(
        Fill(tensor, from - placed->offset,
             {static_cast<char*>(pages) + (from - begin), to - from}, context));
  }
  return absl::OkStatus();
}

}  // namespace loadstone
