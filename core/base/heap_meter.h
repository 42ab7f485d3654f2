#ifndef LOADSTONE_CORE_BASE_HEAP_METER_H_
#define LOADSTONE_CORE_BASE_HEAP_METER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "core/base/context.h"

namespace loadstone {

// What one thread has taken from the heap. The server's operator new keeps it
// up to date, so that no parser has to estimate its own memory. In any other
// program only `expected_bytes` changes.
struct HeapMeter {
  // Allocated less freed. A thread may free what another allocated, so only the
  // change during one piece of work has a meaning.
  int64_t net_bytes = 0;
  // The largest single allocation since this field was last cleared.
  uint64_t largest_bytes = 0;
  // Set during ExpectMemory().
  uint64_t expected_bytes = 0;
};

inline constinit thread_local HeapMeter heap_meter;

// As context.Check(), which under a memory budget also fails if `bytes` more
// would not fit. Checks see only the memory that is taken already, so call this
// before a step that takes many megabytes without a check.
inline absl::Status ExpectMemory(uint64_t bytes, const Context& context) {
  heap_meter.expected_bytes = bytes;
  absl::Status status = context.Check();
  heap_meter.expected_bytes = 0;
  return status;
}

}  // namespace loadstone

#endif  // LOADSTONE_CORE_BASE_HEAP_METER_H_
