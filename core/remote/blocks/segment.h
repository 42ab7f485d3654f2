#ifndef LOADSTONE_CORE_REMOTE_BLOCKS_SEGMENT_H_
#define LOADSTONE_CORE_REMOTE_BLOCKS_SEGMENT_H_

#include <array>
#include <bitset>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "core/io/byte_file.h"
#include "core/io/descriptor.h"

namespace loadstone {

// One file of the disk cache: a table of slots, and then the blocks in the
// order of their arrival. A block's bytes are never overwritten, so sendfile()
// may pass them by reference, even after the file has been deleted.
//
// A block is trusted once this process has written it or checked its CRC, and
// until the file's change time shows that someone else has touched the file.
// Thread-safe.
class Segment {
 public:
  static constexpr uint64_t kSlots = 128;
  using Slots = std::bitset<kSlots>;

  struct Slot {
    bool operator==(const Slot&) const = default;

    // Zero if the slot is empty.
    uint32_t offset = 0;
    uint32_t length = 0;
    uint32_t crc = 0;
  };
  using Table = std::array<Slot, kSlots>;
  static constexpr uint64_t kTableBytes = sizeof(Table);

  class Reader;

  // The file need not exist. It is for blocks of `key` whose numbers have one
  // quotient by kSlots.
  Segment(std::string path, std::string key)
      : path_(std::move(path)), key_(std::move(key)) {}

  // The slots that seem to hold a block. No CRC is checked.
  Slots Filled();
  // Writes consecutive blocks of `block_bytes`, of which the last may be
  // shorter, at an `offset` that no earlier call was given.
  bool Append(uint64_t offset, uint64_t first_block, absl::string_view bytes,
              uint64_t block_bytes);
  // Sets the file's time, by which a later run knows its last use.
  void Stamp();
  // Deletes the file for good. Freeing its pages is slow, and is left to
  // whoever closes the result.
  Descriptor Remove();

 private:
  // These need the lock.
  // Opens the file, and takes in any change that another program has made.
  Descriptor Open(int flags);
  Table ReadTable(const Descriptor& file);

  const std::string path_;
  const std::string key_;

  absl::Mutex mutex_;
  bool removed_ = false;
  // Calls of Append() that are writing without the lock.
  int writers_ = 0;
  // The file's change time after the last change that is accounted for.
  absl::Time changed_ = absl::InfinitePast();
  // Counts the changes by other programs.
  uint64_t generation_ = 0;
  bool table_was_read_ = false;
  Slots filled_;
  Slots trusted_;
};

// Reads the blocks that a segment had when this was made. A block that fails
// its CRC is struck from the segment. Not thread-safe.
class Segment::Reader {
 public:
  // Has no blocks.
  Reader() = default;
  explicit Reader(std::shared_ptr<Segment> segment);

  bool Has(uint64_t block) const { return slot(block).offset != 0; }
  uint64_t Length(uint64_t block) const { return slot(block).length; }
  // Whether the block is there, is as long as `bytes`, and passes its CRC. If
  // not, `bytes` may hold anything.
  bool Read(uint64_t block, absl::Span<char> bytes);
  // Whether the block is trusted, or else passes its CRC now.
  bool Verify(uint64_t block);
  // Where the block lies, together with those that follow it in the file and
  // pass Verify(), up to the block `end`. This uses up the reader.
  DiskPlace Place(uint64_t block, uint64_t end) &&;

 private:
  const Slot& slot(uint64_t block) const { return table_[block % kSlots]; }
  void Strike(uint64_t block);

  std::shared_ptr<Segment> segment_;
  Descriptor file_;
  uint64_t generation_ = 0;
  Table table_ = {};
  Slots trusted_;
  std::string scratch_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_BLOCKS_SEGMENT_H_
