// Replaces operator new and delete with ones that keep each thread's HeapMeter.
// Arrays are left out: they are scratch memory, or simdjson's buffers, which
// are sized for the worst case and mostly never touched.

#include <malloc.h>

#include <cstdlib>
#include <new>

#include "core/base/heap_meter.h"

namespace {

using loadstone::heap_meter;

void* OrThrow(void* block) {
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void* Metered(void* block) noexcept {
  const size_t size = malloc_usable_size(block);
  heap_meter.net_bytes += size;
  if (size > heap_meter.largest_bytes) heap_meter.largest_bytes = size;
  return block;
}

void FreeMetered(void* block) noexcept {
  heap_meter.net_bytes -= malloc_usable_size(block);
  std::free(block);
}

}  // namespace

void* operator new(size_t size) { return Metered(OrThrow(std::malloc(size))); }
void* operator new(size_t size, const std::nothrow_t&) noexcept {
  return Metered(std::malloc(size));
}
void* operator new(size_t size, std::align_val_t alignment) {
  return Metered(OrThrow(memalign(static_cast<size_t>(alignment), size)));
}
void operator delete(void* block) noexcept { FreeMetered(block); }
void operator delete(void* block, size_t) noexcept { FreeMetered(block); }
void operator delete(void* block, std::align_val_t) noexcept {
  FreeMetered(block);
}
void operator delete(void* block, size_t, std::align_val_t) noexcept {
  FreeMetered(block);
}

void* operator new[](size_t size) { return OrThrow(std::malloc(size)); }
void* operator new[](size_t size, const std::nothrow_t&) noexcept {
  return std::malloc(size);
}
void operator delete[](void* block) noexcept { std::free(block); }
void operator delete[](void* block, size_t) noexcept { std::free(block); }
