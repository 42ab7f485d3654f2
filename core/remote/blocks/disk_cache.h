#ifndef LOADSTONE_CORE_REMOTE_BLOCKS_DISK_CACHE_H_
#define LOADSTONE_CORE_REMOTE_BLOCKS_DISK_CACHE_H_

#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/base/limits.h"
#include "core/remote/blocks/segment.h"

namespace loadstone {

// Small, so that a header costs little. Neighbours are fetched together.
inline constexpr uint64_t kBlockBytes = 64 * kKiB;

// The keys whose blocks are never evicted.
struct CachePins {
  absl::flat_hash_set<std::string> keys;
  // What they take of the disk once all their blocks are there.
  uint64_t bytes = 0;
};

// Numbered blocks of bytes under keys, in a folder, within a bound on its size.
// Neighbouring blocks share a Segment, and those used longest ago go first.
// Nothing is synced: blocks are checked against a CRC instead, so after a
// crash, or any other damage, a block is merely missing. Each key is a SHA-256
// in hex. Thread-safe.
class DiskCache {
 public:
  // Takes over what an earlier run left in `folder`, which must be this
  // process's alone.
  static absl::StatusOr<std::shared_ptr<DiskCache>> Open(
      const std::string& folder, uint64_t capacity, CachePins pins = {});

  // What all the blocks of a file of `size` bytes take of the disk.
  static uint64_t CostOfFile(uint64_t size);

  uint64_t capacity() const { return capacity_; }
  uint64_t size() const { return size_; }
  uint64_t pinned_bytes() const { return pinned_bytes_; }
  // How many bytes can be put before the first of them is evicted. It is zero
  // for a while after the disk has refused a write.
  uint64_t room() const;

  // Whether the block seems to be there; its CRC is not checked. This and
  // OpenReader() count as a use.
  bool Has(const std::string& key, uint64_t block);
  // Reads the block and the others of its segment.
  Segment::Reader OpenReader(const std::string& key, uint64_t block);
  // Adds consecutive blocks of one segment, of which the last may be short.
  // Does nothing if there is no room, or the disk fails.
  void Put(const std::string& key, uint64_t first_block,
           absl::string_view bytes);

  // A note is a key's only block. It has any length, and can be replaced.
  // Returns whether it was there and sound.
  bool GetNote(const std::string& key, std::string& text);
  // If the note cannot be written, the one that it replaces is lost too.
  void PutNote(const std::string& key, absl::string_view text);

  // How much seems to be there of a file of `size` bytes.
  uint64_t HeldBytes(const std::string& key, uint64_t size);
  // Drops such a file's blocks unless they are pinned, and returns how many
  // bytes they had. Readers that are open keep theirs.
  uint64_t Evict(const std::string& key, uint64_t size);
  void SetPins(CachePins pins);

 private:
  struct Entry {
    std::string name;
    std::shared_ptr<Segment> segment;
    uint64_t size = 0;
    // When the file's own time was last set, to keep the order across restarts.
    absl::Time stamped;
    bool pinned = false;
  };
  using Entries = std::list<Entry>;

  DiskCache(std::string folder, uint64_t capacity)
      : folder_(std::move(folder)), capacity_(capacity) {}

  // Null if there is none. Counts as a use.
  std::shared_ptr<Segment> Use(const std::string& name);
  // The names of the key's segments.
  std::vector<std::string> NamesOf(const std::string& key);
  bool Append(const std::string& key, uint64_t first_block,
              absl::string_view bytes, uint64_t block_bytes);

  // These need the lock.
  Entries& ListOf(const Entry& entry) {
    return entry.pinned ? pinned_ : evictable_;
  }
  Entries::iterator Add(const std::string& name);
  // Close the result after releasing the lock, since that is the slow part.
  Descriptor Remove(Entries::iterator entry);

  const std::string folder_;
  const uint64_t capacity_;
  std::atomic<uint64_t> size_ = 0;
  std::atomic<uint64_t> pinned_bytes_ = 0;
  std::atomic<int64_t> last_failure_unix_seconds_ = 0;

  absl::Mutex mutex_;
  // The one used longest ago is first.
  Entries evictable_;
  Entries pinned_;
  std::map<std::string, Entries::iterator> by_name_;
  absl::flat_hash_set<std::string> pinned_keys_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_BLOCKS_DISK_CACHE_H_
