#ifndef LOADSTONE_SERVER_APP_PROCESS_MEMORY_H_
#define LOADSTONE_SERVER_APP_PROCESS_MEMORY_H_

#include <cstdint>

#include "core/io/descriptor.h"

namespace loadstone {

// The lowest memory limit of this process's cgroup and those above it, or the
// machine's memory if that is less.
uint64_t AvailableMemoryBytes();

// Reads how much memory this process has. It keeps a descriptor open, so it
// works when none is left. Thread-safe.
class ResidentMemory {
 public:
  ResidentMemory();

  // Without mapped files, which the kernel can drop, or shared memory.
  uint64_t bytes() const;

 private:
  const Descriptor statm_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_APP_PROCESS_MEMORY_H_
