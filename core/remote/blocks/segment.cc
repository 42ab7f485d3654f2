#include "core/remote/blocks/segment.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/arithmetic.h"
#include "core/base/digest.h"

namespace loadstone {
namespace {

// The checksum covers the key and block number too, so that a block in the
// wrong place fails the check.
uint32_t Checksum(const std::string& key, uint64_t block,
                  absl::string_view bytes) {
  return Crc32c(bytes, Crc32c(absl::StrCat(key, block)));
}

absl::Time ChangeTime(const Descriptor& file) {
  struct stat status = {};
  fstat(file.get(), &status);
  return absl::TimeFromTimespec(status.st_ctim);
}

bool WriteSlots(const Descriptor& file, uint64_t first_block,
                absl::Span<const Segment::Slot> slots) {
  return file
      .WriteAt(first_block % Segment::kSlots * sizeof(Segment::Slot),
               {reinterpret_cast<const char*>(slots.data()),
                slots.size() * sizeof(Segment::Slot)})
      .ok();
}

}  // namespace

Descriptor Segment::Open(int flags) {
  if (removed_) return {};
  Descriptor file(open(path_.c_str(), flags | O_CLOEXEC, 0600));
  if (!file.valid()) {
    if (errno == ENOENT) filled_.reset();
    return file;
  }
  if (writers_ > 0) return file;
  if (const absl::Time changed = ChangeTime(file); changed != changed_) {
    changed_ = changed;
    ++generation_;
    table_was_read_ = false;
    trusted_.reset();
  }
  return file;
}

Segment::Table Segment::ReadTable(const Descriptor& file) {
  // Far more than any block or note has.
  constexpr uint64_t kMostBytes = 32 * kMiB;
  Table table = {};
  if (!file.valid()) return table;
  // A file that holds only an empty note ends within its table.
  file.ReadAt(0, {reinterpret_cast<char*>(table.data()), kTableBytes})
      .IgnoreError();
  for (size_t i = 0; i < kSlots; ++i) {
    if (table[i].length > kMostBytes) table[i] = {};
    filled_[i] = table[i].offset != 0;
  }
  table_was_read_ = true;
  return table;
}

Segment::Slots Segment::Filled() {
  const absl::MutexLock lock(&mutex_);
  if (!table_was_read_) ReadTable(Open(O_RDONLY));
  return filled_;
}

bool Segment::Append(uint64_t offset, uint64_t first_block,
                     absl::string_view bytes, uint64_t block_bytes) {
  Table slots;
  const uint64_t count =
      std::max<uint64_t>(1, CeilDivide(bytes.size(), block_bytes));
  for (uint64_t i = 0; i < count; ++i) {
    const absl::string_view block = bytes.substr(i * block_bytes, block_bytes);
    slots[i] = {static_cast<uint32_t>(offset + i * block_bytes),
                static_cast<uint32_t>(block.size()),
                Checksum(key_, first_block + i, block)};
  }
  Descriptor file;
  {
    const absl::MutexLock lock(&mutex_);
    file = Open(O_WRONLY | O_CREAT);
    if (!file.valid()) return false;
    ++writers_;
  }
  bool written = file.WriteAt(offset, bytes).ok();
  const absl::MutexLock lock(&mutex_);
  written = written && WriteSlots(file, first_block, {slots.data(), count});
  for (uint64_t block = first_block; block < first_block + count; ++block) {
    filled_[block % kSlots] = trusted_[block % kSlots] = written && !removed_;
  }
  if (--writers_ == 0) changed_ = ChangeTime(file);
  return written;
}

void Segment::Stamp() {
  const absl::MutexLock lock(&mutex_);
  const Descriptor file = Open(O_RDONLY);
  if (futimens(file.get(), nullptr) == 0) changed_ = ChangeTime(file);
}

Descriptor Segment::Remove() {
  const absl::MutexLock lock(&mutex_);
  Descriptor file = Open(O_RDONLY);
  removed_ = true;
  filled_.reset();
  unlink(path_.c_str());
  return file;
}

Segment::Reader::Reader(std::shared_ptr<Segment> segment)
    : segment_(std::move(segment)) {
  const absl::MutexLock lock(&segment_->mutex_);
  file_ = segment_->Open(O_RDONLY);
  table_ = segment_->ReadTable(file_);
  generation_ = segment_->generation_;
  trusted_ = segment_->trusted_;
}

bool Segment::Reader::Read(uint64_t block, absl::Span<char> bytes) {
  if (!Has(block)) return false;
  if (bytes.size() != Length(block) ||
      file_.ReadAt(slot(block).offset, bytes).value_or(0) != bytes.size() ||
      Checksum(segment_->key_, block, {bytes.data(), bytes.size()}) !=
          slot(block).crc) {
    Strike(block);
    return false;
  }
  if (!trusted_[block % kSlots]) {
    trusted_[block % kSlots] = true;
    const absl::MutexLock lock(&segment_->mutex_);
    if (segment_->generation_ == generation_)
      segment_->trusted_[block % kSlots] = true;
  }
  return true;
}

bool Segment::Reader::Verify(uint64_t block) {
  if (!Has(block)) return false;
  if (trusted_[block % kSlots]) return true;
  scratch_.resize(Length(block));
  return Read(block, absl::MakeSpan(scratch_));
}

DiskPlace Segment::Reader::Place(uint64_t block, uint64_t end) && {
  end = std::min(end, RoundUp(block + 1, kSlots));
  DiskPlace place = {.offset = slot(block).offset};
  for (; block < end && slot(block).offset == place.offset + place.length &&
         Verify(block);
       ++block) {
    place.length += Length(block);
  }
  if (place.length > 0) place.file = std::move(file_);
  return place;
}

void Segment::Reader::Strike(uint64_t block) {
  const size_t index = block % kSlots;
  const Slot damaged = std::exchange(table_[index], {});
  const absl::MutexLock lock(&segment_->mutex_);
  const Descriptor file = segment_->Open(O_RDWR);
  // Another reader may have had the block fetched again by now.
  if (!file.valid() || segment_->ReadTable(file)[index] != damaged) return;
  WriteSlots(file, block, {Slot()});
  segment_->filled_[index] = segment_->trusted_[index] = false;
  segment_->changed_ = ChangeTime(file);
}

}  // namespace loadstone
