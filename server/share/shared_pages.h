#ifndef LOADSTONE_SERVER_SHARE_SHARED_PAGES_H_
#define LOADSTONE_SERVER_SHARE_SHARED_PAGES_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/base/limits.h"
#include "core/io/descriptor.h"

namespace loadstone {

// Writes a memory file through a mapping. It asks for huge pages, which are
// several times cheaper to allocate, map and free, and keeps only the ranges
// that are being written resident in this process. Thread-safe.
class SharedPages {
 public:
  static constexpr uint64_t kHugePageBytes = 2 * kMiB;

  // `file` has `size` bytes and outlives the result.
  static absl::StatusOr<SharedPages> Map(const Descriptor& file, uint64_t size);

  // Gives memory to a range that starts at a multiple of kHugePageBytes. Doing
  // so before Write() makes a lack of memory an error and not a signal.
  absl::Status Allocate(uint64_t begin, uint64_t end) const;
  // Has `fill` write the bytes [begin, end), which must have been allocated.
  absl::Status Write(
      uint64_t begin, uint64_t end,
      absl::FunctionRef<absl::Status(absl::Span<char>)> fill) const;

 private:
  SharedPages(int file, std::shared_ptr<void> addresses, char* start)
      : file_(file), addresses_(std::move(addresses)), start_(start) {}

  int file_;
  // The reserved address space, which is unmapped with the last copy.
  std::shared_ptr<void> addresses_;
  char* start_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_SHARE_SHARED_PAGES_H_
