#include "core/remote/blocks/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/arithmetic.h"
#include "core/base/digest.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/io/folder.h"
#include "core/io/locked_folder.h"

namespace loadstone {
namespace {

// A segment file is a table of slots, then the blocks in the order of arrival.
// Another layout would need another suffix.
constexpr char kSuffix[] = ".blocks1";
constexpr uint64_t kSlots = 128;

struct Slot {
  // Zero if the slot is empty.
  uint32_t offset = 0;
  uint32_t length = 0;
  uint32_t crc = 0;
};

constexpr uint64_t kTableBytes = kSlots * sizeof(Slot);
constexpr uint64_t kMaxSegmentBytes = 32 * kMiB;
constexpr uint64_t kPageBytes = 4 * kKiB;

std::string SegmentName(const std::string& key, uint64_t block) {
  return absl::StrCat(key, "-", block / kSlots, kSuffix);
}

uint64_t SlotOffset(uint64_t block) { return block % kSlots * sizeof(Slot); }

absl::Span<char> BytesOf(Slot& slot) {
  return {reinterpret_cast<char*>(&slot), sizeof(slot)};
}

// The checksum covers the key and block number too, so that a block in the
// wrong place fails the check.
uint32_t Checksum(const std::string& key, uint64_t block,
                  absl::string_view bytes) {
  return Crc32c(bytes, Crc32c(absl::StrCat(key, block)));
}

std::optional<Slot> ReadSlot(const Descriptor& file, uint64_t block) {
  Slot slot;
  if (!file.valid() ||
      file.ReadAt(SlotOffset(block), BytesOf(slot)).value_or(0) !=
          sizeof(slot) ||
      slot.offset == 0 || slot.length > kMaxSegmentBytes) {
    return std::nullopt;
  }
  return slot;
}

bool WriteSlot(const Descriptor& file, uint64_t block, Slot slot) {
  return file.WriteAt(SlotOffset(block), {BytesOf(slot).data(), sizeof(slot)})
      .ok();
}

// What a file of `size` bytes takes on the disk.
uint64_t Cost(uint64_t size) { return RoundUp(size, kPageBytes); }

}  // namespace

absl::StatusOr<std::shared_ptr<DiskCache>> DiskCache::Open(
    const std::string& folder, uint64_t capacity) {
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
    return SystemError(errno, "make the disk cache's folder");
  }
  std::shared_ptr<DiskCache> cache(new DiskCache(folder, capacity));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesInFolder(folder));
  for (const std::string& name : names) {
    struct stat status = {};
    if (name.ends_with(kSuffix) &&
        stat(JoinPath(folder, name).c_str(), &status) == 0) {
      cache->segments_.push_back({name, static_cast<uint64_t>(status.st_size),
                                  absl::TimeFromTimespec(status.st_mtim)});
      cache->by_name_[name] = std::prev(cache->segments_.end());
      cache->size_ += Cost(status.st_size);
    }
  }
  cache->segments_.sort(
      [](const Segment& a, const Segment& b) { return a.stamped < b.stamped; });
  cache->ShrinkTo(capacity);
  return cache;
}

Descriptor DiskCache::OpenSegment(const std::string& name, int flags) const {
  return Descriptor(
      open(JoinPath(folder_, name).c_str(), flags | O_CLOEXEC, 0600));
}

bool DiskCache::Has(const std::string& key, uint64_t block) const {
  return ReadSlot(OpenSegment(SegmentName(key, block), O_RDONLY), block)
      .has_value();
}

bool DiskCache::Get(const std::string& key, uint64_t block,
                    std::string& bytes) {
  const std::string name = SegmentName(key, block);
  const Descriptor file = OpenSegment(name, O_RDONLY);
  const std::optional<Slot> slot = ReadSlot(file, block);
  if (!slot) return false;
  bytes.resize(slot->length);
  if (file.ReadAt(slot->offset, absl::MakeSpan(bytes)).value_or(0) !=
          bytes.size() ||
      Checksum(key, block, bytes) != slot->crc) {
    WriteSlot(OpenSegment(name, O_WRONLY), block, Slot());
    return false;
  }
  MarkUsed(name, file);
  return true;
}

void DiskCache::Put(const std::string& key, uint64_t block,
                    absl::string_view bytes) {
  const auto [file, offset] = Allocate(SegmentName(key, block), bytes.size());
  if (!file.valid() || !file.WriteAt(offset, bytes).ok()) return;
  WriteSlot(file, block,
            {static_cast<uint32_t>(offset), static_cast<uint32_t>(bytes.size()),
             Checksum(key, block, bytes)});
}

void DiskCache::MarkUsed(const std::string& name, const Descriptor& file) {
  const absl::MutexLock lock(&mutex_);
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return;
  segments_.splice(segments_.end(), segments_, found->second);
  const absl::Time now = absl::Now();
  if (now - found->second->stamped > absl::Minutes(1)) {
    futimens(file.get(), nullptr);
    found->second->stamped = now;
  }
}

std::pair<Descriptor, uint64_t> DiskCache::Allocate(const std::string& name,
                                                    uint64_t length) {
  const uint64_t most = Cost(kTableBytes + length);
  if (most > capacity_ || most > kMaxSegmentBytes) return {};
  const absl::MutexLock lock(&mutex_);
  if (const auto found = by_name_.find(name); found != by_name_.end()) {
    segments_.splice(segments_.end(), segments_, found->second);
    // Blocks that are put again and again leave their old bytes behind.
    if (found->second->size + length > kMaxSegmentBytes) Evict(found->second);
  }
  ShrinkTo(capacity_ - most);
  Descriptor file = OpenSegment(name, O_WRONLY | O_CREAT);
  if (!file.valid()) return {};
  const auto [found, is_new] = by_name_.try_emplace(name);
  if (is_new) {
    found->second = segments_.insert(segments_.end(), {name, 0, absl::Now()});
  }
  uint64_t& size = found->second->size;
  const uint64_t offset = std::max(size, kTableBytes);
  size_ += Cost(offset + length) - Cost(size);
  size = offset + length;
  return {std::move(file), offset};
}

void DiskCache::Evict(std::list<Segment>::iterator segment) {
  unlink(JoinPath(folder_, segment->name).c_str());
  size_ -= Cost(segment->size);
  by_name_.erase(segment->name);
  segments_.erase(segment);
}

void DiskCache::ShrinkTo(uint64_t size) {
  while (size_ > size) Evict(segments_.begin());
}

}  // namespace loadstone
