#ifndef LOADSTONE_CORE_FORMATS_COMMON_SPILL_AREA_H_
#define LOADSTONE_CORE_FORMATS_COMMON_SPILL_AREA_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"
#include "core/io/descriptor.h"

namespace loadstone {

// Disk space, under one budget, for bytes that can be made again, such as
// inflated zip entries. Extents share a few dozen unlinked files, so nothing is
// left after a crash. When space runs short, the file that has been idle for
// longest is reclaimed. Thread-safe.
class SpillArea {
  struct Segment;

 public:
  // A place in the area. The space returns once a file's extents are all gone.
  class Extent {
   public:
    // Returns the file that holds the extent, and keeps it from being reclaimed
    // while the result lives. Null if it has been reclaimed already: allocate
    // and fill the extent again.
    std::shared_ptr<const Descriptor> Pin() const;

   private:
    friend class SpillArea;
    std::shared_ptr<Segment> segment_;
    uint64_t offset_ = 0;
  };

  struct Allocation {
    Extent extent;
    std::shared_ptr<const Descriptor> pin;

    // Offsets are within the extent.
    absl::Status Read(absl::Span<const ReadRange> ranges) const;
    absl::Status Write(uint64_t offset, absl::string_view bytes) const;
  };

  // `folder` must exist by the time of the first allocation. A file is
  // reclaimed only after `grace` without use, so that two readers cannot keep
  // evicting each other's bytes.
  SpillArea(std::string folder, uint64_t budget_bytes,
            absl::Duration grace = absl::Seconds(2));

  // LIMIT_EXCEEDED: `size` is over the whole budget (max-spill-bytes).
  // OVERLOADED: the space stayed in use for several times the grace.
  absl::StatusOr<Allocation> Allocate(uint64_t size, const Context& context);

  uint64_t used_bytes() const;

 private:
  uint64_t UsedBytes() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Reclaims idle files until `size` more bytes fit, if that can be done.
  bool MakeRoom(uint64_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Allocation> Append(uint64_t size)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string folder_;
  const uint64_t budget_bytes_;
  const absl::Duration grace_;
  mutable absl::Mutex mutex_;
  // The last one is being filled.
  std::vector<std::weak_ptr<Segment>> segments_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_SPILL_AREA_H_
