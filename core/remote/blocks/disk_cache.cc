#include "core/remote/blocks/disk_cache.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/io/folder.h"
#include "core/io/locked_folder.h"

namespace loadstone {
namespace {

// Another layout of a segment would need another suffix.
constexpr char kSuffix[] = ".blocks1";
constexpr uint64_t kMaxSegmentBytes = 32 * kMiB;
constexpr uint64_t kPageBytes = 4 * kKiB;

std::string SegmentName(const std::string& key, uint64_t block) {
  return absl::StrCat(key, "-", block / Segment::kSlots, kSuffix);
}

std::string KeyOfSegment(const std::string& name) {
  return name.substr(0, name.find('-'));
}

// What a file of `size` bytes takes on the disk.
uint64_t Cost(uint64_t size) { return RoundUp(size, kPageBytes); }

}  // namespace

absl::StatusOr<std::shared_ptr<DiskCache>> DiskCache::Open(
    const std::string& folder, uint64_t capacity, CachePins pins) {
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
    return SystemError(errno, "make the disk cache's folder");
  }
  std::shared_ptr<DiskCache> cache(new DiskCache(folder, capacity));
  cache->SetPins(std::move(pins));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesInFolder(folder));
  for (const std::string& name : names) {
    struct stat status = {};
    if (name.ends_with(kSuffix) &&
        stat(JoinPath(folder, name).c_str(), &status) == 0) {
      Entry& entry = *cache->Add(name);
      entry.size = status.st_size;
      entry.stamped = absl::TimeFromTimespec(status.st_mtim);
      cache->size_ += Cost(entry.size);
    }
  }
  Entries& evictable = cache->evictable_;
  evictable.sort(
      [](const Entry& a, const Entry& b) { return a.stamped < b.stamped; });
  while (cache->size_ > capacity && !evictable.empty())
    cache->Remove(evictable.begin());
  return cache;
}

uint64_t DiskCache::CostOfFile(uint64_t size) {
  // A segment's table takes a page, and so may the end of a short block.
  return Cost(size) +
         kPageBytes * (1 + CeilDivide(size, Segment::kSlots * kBlockBytes));
}

uint64_t DiskCache::room() const {
  constexpr int64_t kSecondsAfterFailure = 10;
  if (absl::ToUnixSeconds(absl::Now()) - last_failure_unix_seconds_ <
      kSecondsAfterFailure) {
    return 0;
  }
  return capacity_ - std::min(capacity_, pinned_bytes());
}

std::shared_ptr<Segment> DiskCache::Use(const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return nullptr;
  Entry& entry = *found->second;
  ListOf(entry).splice(ListOf(entry).end(), ListOf(entry), found->second);
  if (const absl::Time now = absl::Now();
      now - entry.stamped > absl::Minutes(1)) {
    entry.segment->Stamp();
    entry.stamped = now;
  }
  return entry.segment;
}

bool DiskCache::Has(const std::string& key, uint64_t block) {
  const std::shared_ptr<Segment> segment = Use(SegmentName(key, block));
  return segment != nullptr && segment->Filled()[block % Segment::kSlots];
}

Segment::Reader DiskCache::OpenReader(const std::string& key, uint64_t block) {
  std::shared_ptr<Segment> segment = Use(SegmentName(key, block));
  if (segment == nullptr) return {};
  return Segment::Reader(std::move(segment));
}

void DiskCache::Put(const std::string& key, uint64_t first_block,
                    absl::string_view bytes) {
  Append(key, first_block, bytes, kBlockBytes);
}

bool DiskCache::GetNote(const std::string& key, std::string& text) {
  Segment::Reader reader = OpenReader(key, 0);
  text.resize(reader.Length(0));
  return reader.Read(0, absl::MakeSpan(text));
}

void DiskCache::PutNote(const std::string& key, absl::string_view text) {
  if (Append(key, 0, text, kMaxSegmentBytes)) return;
  const absl::MutexLock lock(&mutex_);
  if (const auto found = by_name_.find(SegmentName(key, 0));
      found != by_name_.end())
    Remove(found->second);
}

bool DiskCache::Append(const std::string& key, uint64_t first_block,
                       absl::string_view bytes, uint64_t block_bytes) {
  // The most that the file can grow by.
  const uint64_t most = Cost(Segment::kTableBytes + bytes.size());
  if (most > capacity_ || most > kMaxSegmentBytes) return false;
  const std::string name = SegmentName(key, first_block);
  std::shared_ptr<Segment> segment;
  uint64_t offset = 0;
  Descriptor evicted;
  {
    const absl::MutexLock lock(&mutex_);
    if (const auto found = by_name_.find(name); found != by_name_.end()) {
      Entries& list = ListOf(*found->second);
      list.splice(list.end(), list, found->second);
      // Blocks that are put again and again leave their old bytes behind.
      if (found->second->size + most > kMaxSegmentBytes) Remove(found->second);
    }
    while (size_ + most > capacity_) {
      if (evictable_.empty()) return false;
      evicted = Remove(evictable_.begin());
    }
    const auto found = by_name_.find(name);
    Entry& entry = *(found == by_name_.end() ? Add(name) : found->second);
    offset = std::max(entry.size, Segment::kTableBytes);
    // Whole pages are the fastest to write and to send.
    if (bytes.size() >= kBlockBytes && bytes.size() % kPageBytes == 0)
      offset = Cost(offset);
    size_ += Cost(offset + bytes.size()) - Cost(entry.size);
    entry.size = offset + bytes.size();
    segment = entry.segment;
  }
  if (segment->Append(offset, first_block, bytes, block_bytes)) return true;
  // The disk is not at fault if the segment has been evicted meanwhile.
  if (Use(name) == segment)
    last_failure_unix_seconds_ = absl::ToUnixSeconds(absl::Now());
  return false;
}

std::vector<std::string> DiskCache::NamesOf(const std::string& key) {
  const absl::MutexLock lock(&mutex_);
  std::vector<std::string> names;
  for (auto found = by_name_.lower_bound(key);
       found != by_name_.end() && found->first.starts_with(key); ++found) {
    names.push_back(found->first);
  }
  return names;
}

uint64_t DiskCache::HeldBytes(const std::string& key, uint64_t size) {
  const uint64_t last_block = size / kBlockBytes;
  uint64_t bytes = 0;
  for (const std::string& name : NamesOf(key)) {
    std::shared_ptr<Segment> segment;
    if (const absl::MutexLock lock(&mutex_); by_name_.contains(name))
      segment = by_name_[name]->segment;
    if (segment == nullptr) continue;
    const Segment::Slots filled = segment->Filled();
    bytes += filled.count() * kBlockBytes;
    if (name == SegmentName(key, last_block) &&
        filled[last_block % Segment::kSlots]) {
      bytes -= kBlockBytes - size % kBlockBytes;
    }
  }
  return std::min(bytes, size);
}

uint64_t DiskCache::Evict(const std::string& key, uint64_t size) {
  const uint64_t held = HeldBytes(key, size);
  for (const std::string& name : NamesOf(key)) {
    Descriptor evicted;
    const absl::MutexLock lock(&mutex_);
    if (pinned_keys_.contains(key)) return 0;
    if (const auto found = by_name_.find(name); found != by_name_.end())
      evicted = Remove(found->second);
  }
  return held;
}

void DiskCache::SetPins(CachePins pins) {
  const absl::MutexLock lock(&mutex_);
  pinned_keys_ = std::move(pins.keys);
  pinned_bytes_ = pins.bytes;
  for (const auto& [name, entry] : by_name_) {
    Entries& from = ListOf(*entry);
    entry->pinned = pinned_keys_.contains(KeyOfSegment(name));
    if (Entries& to = ListOf(*entry); &to != &from)
      to.splice(to.end(), from, entry);
  }
}

DiskCache::Entries::iterator DiskCache::Add(const std::string& name) {
  const std::string key = KeyOfSegment(name);
  Entry entry = {
      .name = name,
      .segment = std::make_shared<Segment>(JoinPath(folder_, name), key),
      .stamped = absl::Now(),
      .pinned = pinned_keys_.contains(key)};
  Entries& list = ListOf(entry);
  return by_name_[name] = list.insert(list.end(), std::move(entry));
}

Descriptor DiskCache::Remove(Entries::iterator entry) {
  Descriptor file = entry->segment->Remove();
  size_ -= Cost(entry->size);
  by_name_.erase(entry->name);
  ListOf(*entry).erase(entry);
  return file;
}

}  // namespace loadstone
