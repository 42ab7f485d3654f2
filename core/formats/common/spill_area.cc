#include "core/formats/common/spill_area.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

// A file takes no more extents once it holds this share of the budget.
constexpr uint64_t kFilesPerBudget = 32;

absl::StatusOr<Descriptor> MakeUnlinkedFile(const std::string& folder) {
  std::string path = folder + "/spill-XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file.valid() || unlink(path.c_str()) != 0) {
    return SystemError(errno, "make a spill file");
  }
  return file;
}

}  // namespace

struct SpillArea::Segment {
  // Guarded by the area's mutex.
  uint64_t size = 0;

  absl::Mutex mutex;
  // Null once the area has reclaimed the file. Every other reference is a pin.
  std::shared_ptr<const Descriptor> file ABSL_GUARDED_BY(mutex);
  absl::Time last_use ABSL_GUARDED_BY(mutex);

  // Returns a time in the infinite future while the file is pinned.
  absl::Time IdleSince() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    if (file.use_count() == 1) return last_use;
    last_use = absl::Now();
    return absl::InfiniteFuture();
  }
};

std::shared_ptr<const Descriptor> SpillArea::Extent::Pin() const {
  if (segment_ == nullptr) return nullptr;
  const absl::MutexLock lock(&segment_->mutex);
  segment_->last_use = absl::Now();
  return segment_->file;
}

absl::Status SpillArea::Allocation::Read(
    absl::Span<const ReadRange> ranges) const {
  for (const ReadRange& range : ranges) {
    ASSIGN_OR_RETURN(
        const size_t count,
        pin->ReadAt(extent.offset_ + range.offset, range.destination));
    if (count != range.destination.size()) {
      return Error(reason::kIoError, "a spill file has lost its end");
    }
  }
  return absl::OkStatus();
}

absl::Status SpillArea::Allocation::Write(uint64_t offset,
                                          absl::string_view bytes) const {
  return pin->WriteAt(extent.offset_ + offset, bytes);
}

SpillArea::SpillArea(std::string folder, uint64_t budget_bytes,
                     absl::Duration grace)
    : folder_(std::move(folder)), budget_bytes_(budget_bytes), grace_(grace) {}

absl::StatusOr<SpillArea::Allocation> SpillArea::Allocate(
    uint64_t size, const Context& context) {
  const Limit budget{"max-spill-bytes", budget_bytes_};
  RETURN_IF_ERROR(budget.Check(size, "the size of a storage once unpacked"));
  const absl::Time deadline = absl::Now() + 3 * grace_;
  while (true) {
    {
      const absl::MutexLock lock(&mutex_);
      if (MakeRoom(size)) return Append(size);
    }
    if (absl::Now() >= deadline) {
      return Error(reason::kOverloaded,
                   "other calls are using the space for unpacked storages; "
                   "try again later, or raise ",
                   budget.name);
    }
    RETURN_IF_ERROR(context.Sleep(kPollInterval));
  }
}

uint64_t SpillArea::used_bytes() const {
  const absl::MutexLock lock(&mutex_);
  return UsedBytes();
}

uint64_t SpillArea::UsedBytes() const {
  uint64_t total = 0;
  for (const std::weak_ptr<Segment>& weak : segments_) {
    if (const auto segment = weak.lock()) total += segment->size;
  }
  return total;
}

bool SpillArea::MakeRoom(uint64_t size) {
  while (UsedBytes() > budget_bytes_ - size) {
    std::shared_ptr<Segment> idlest;
    absl::Time idle_since = absl::Now() - grace_;
    for (const std::weak_ptr<Segment>& weak : segments_) {
      const std::shared_ptr<Segment> segment = weak.lock();
      if (segment == nullptr || segment->size == 0) continue;
      const absl::MutexLock lock(&segment->mutex);
      if (const absl::Time since = segment->IdleSince(); since <= idle_since) {
        idle_since = since;
        idlest = segment;
      }
    }
    if (idlest == nullptr) return false;
    // A reader that has pinned it just now keeps the file until it is done.
    const absl::MutexLock lock(&idlest->mutex);
    idlest->file = nullptr;
    idlest->size = 0;
  }
  return true;
}

absl::StatusOr<SpillArea::Allocation> SpillArea::Append(uint64_t size) {
  std::erase_if(segments_, [](const std::weak_ptr<Segment>& weak) {
    const std::shared_ptr<Segment> segment = weak.lock();
    return segment == nullptr || segment->size == 0;
  });
  std::shared_ptr<Segment> segment =
      segments_.empty() ? nullptr : segments_.back().lock();
  if (segment == nullptr || segment->size >= budget_bytes_ / kFilesPerBudget) {
    ASSIGN_OR_RETURN(Descriptor file, MakeUnlinkedFile(folder_));
    segment = std::make_shared<Segment>();
    const absl::MutexLock lock(&segment->mutex);
    segment->file = std::make_shared<Descriptor>(std::move(file));
    segments_.push_back(segment);
  }
  Allocation allocation;
  allocation.extent.offset_ =
      std::exchange(segment->size, segment->size + size);
  allocation.extent.segment_ = std::move(segment);
  allocation.pin = allocation.extent.Pin();
  return allocation;
}

}  // namespace loadstone
