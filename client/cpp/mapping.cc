#include "client/cpp/mapping.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>

#include "core/base/status.h"

namespace loadstone::client {
namespace {

absl::StatusOr<std::shared_ptr<char>> Map(uint64_t size, int flags, int fd,
                                          int advice) {
  size = std::max<uint64_t>(size, 1);
  void* start =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | flags, fd, 0);
  if (start == MAP_FAILED) {
    return Error(reason::kLimitExceeded, "this process cannot map ", size,
                 " bytes; read fewer tensors at a time");
  }
  // Only a hint, which spares most page faults.
  madvise(start, size, advice);
  return std::shared_ptr<char>(static_cast<char*>(start),
                               [size](char* pages) { munmap(pages, size); });
}

}  // namespace

absl::StatusOr<std::shared_ptr<char>> MapMemory(uint64_t size) {
  return Map(size, MAP_ANONYMOUS, -1, MADV_HUGEPAGE);
}

absl::StatusOr<std::shared_ptr<char>> MapPrivately(int fd, uint64_t size) {
  return Map(size, MAP_NORESERVE, fd, MADV_POPULATE_READ);
}

}  // namespace loadstone::client
