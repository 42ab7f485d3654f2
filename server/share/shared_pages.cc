#include "server/share/shared_pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "core/base/arithmetic.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

// MADV_COLLAPSE of Linux 6.1, which glibc 2.36 does not name.
constexpr int kAdviseCollapse = 25;

}  // namespace

absl::StatusOr<SharedPages> SharedPages::Map(const Descriptor& file,
                                             uint64_t size) {
  // Huge pages need an aligned address. So reserve one huge page too many of
  // address space, and map the file at the first aligned address within it.
  const uint64_t reserved = size + kHugePageBytes;
  void* const base =
      mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) return SystemError(errno, "map shared memory");
  std::shared_ptr<void> addresses(
      base, [reserved](void* pages) { munmap(pages, reserved); });
  const auto address = reinterpret_cast<uintptr_t>(base);
  char* const start =
      static_cast<char*>(base) + (RoundUp(address, kHugePageBytes) - address);
  if (mmap(start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
           file.get(), 0) == MAP_FAILED) {
    return SystemError(errno, "map shared memory");
  }
  return SharedPages(file.get(), std::move(addresses), start);
}

absl::Status SharedPages::Allocate(uint64_t begin, uint64_t end) const {
  // Ask for huge pages with MADV_COLLAPSE. Unlike MADV_HUGEPAGE it works with
  // the usual setting of shmem_enabled, but each huge page must have one small
  // page allocated first. Errors are ignored, as small pages serve too.
  const uint64_t huge_bytes = (end - begin) / kHugePageBytes * kHugePageBytes;
  for (uint64_t at = 0; at < huge_bytes; at += kHugePageBytes) {
    fallocate(file_, 0, begin + at, 1);
  }
  madvise(start_ + begin, huge_bytes, kAdviseCollapse);
  madvise(start_ + begin, huge_bytes, MADV_DONTNEED);

  if (TEMP_FAILURE_RETRY(fallocate(file_, 0, begin, end - begin)) != 0) {
    return SystemError(errno, "allocate shared memory");
  }
  return absl::OkStatus();
}

absl::Status SharedPages::Write(
    uint64_t begin, uint64_t end,
    absl::FunctionRef<absl::Status(absl::Span<char>)> fill) const {
  const uint64_t first_page = begin - begin % getpagesize();
  madvise(start_ + first_page, end - first_page, MADV_POPULATE_WRITE);
  absl::Status status = fill({start_ + begin, end - begin});
  // Drop the pages from this process's resident memory. The file keeps them.
  madvise(start_ + first_page, end - first_page, MADV_DONTNEED);
  return status;
}

}  // namespace loadstone
