#include "core/io/buffer_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <iterator>

#include "core/base/arithmetic.h"
#include "core/base/limits.h"

namespace loadstone {
namespace {

// Rounds up to one of four sizes between each two powers of two. That makes it
// likely that an idle buffer fits, and wastes at most a quarter.
uint64_t SizeClass(uint64_t size) {
  return RoundUp(std::max<uint64_t>(size, 1),
                 std::max(std::bit_floor(size) / 4, 4 * kKiB));
}

}  // namespace

BufferPool::Buffer BufferPool::Take(uint64_t size) {
  size = SizeClass(size);
  char* data = nullptr;
  {
    const absl::MutexLock lock(&mutex_);
    // The one returned last is the likeliest to be in the processor's cache.
    if (const auto [first, end] = idle_.equal_range(size); first != end) {
      data = idle_.extract(std::prev(end)).mapped();
      idle_bytes_ -= size;
    } else {
      void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (pages == MAP_FAILED) return nullptr;
      if (size >= 4 * kMiB) madvise(pages, size, MADV_HUGEPAGE);
      data = static_cast<char*>(pages);
    }
    used_bytes_ += size;
    FreeIdleDownTo(budget_bytes_);
  }
  return Buffer(data, [pool = shared_from_this(), size](char* data) {
    pool->GiveBack(data, size);
  });
}

void BufferPool::GiveBack(char* data, uint64_t size) {
  const absl::MutexLock lock(&mutex_);
  used_bytes_ -= size;
  idle_bytes_ += size;
  idle_.emplace(size, data);
  FreeIdleDownTo(budget_bytes_);
}

void BufferPool::Trim() {
  const absl::MutexLock lock(&mutex_);
  FreeIdleDownTo(0);
}

void BufferPool::FreeIdleDownTo(uint64_t held_bytes) {
  while (!idle_.empty() && used_bytes_ + idle_bytes_ > held_bytes) {
    const auto largest = idle_.extract(std::prev(idle_.end()));
    munmap(largest.mapped(), largest.key());
    idle_bytes_ -= largest.key();
  }
}

uint64_t BufferPool::held_bytes() const {
  const absl::MutexLock lock(&mutex_);
  return used_bytes_ + idle_bytes_;
}

}  // namespace loadstone
