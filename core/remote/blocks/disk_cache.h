#ifndef LOADSTONE_CORE_REMOTE_BLOCKS_DISK_CACHE_H_
#define LOADSTONE_CORE_REMOTE_BLOCKS_DISK_CACHE_H_

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/io/descriptor.h"

namespace loadstone {

// Numbered blocks of bytes under keys, in a folder, within a bound on its size.
// Neighbouring blocks share a file, and the files used longest ago go first.
// Nothing is synced: every read is checked against a CRC instead, so after a
// crash, or any other damage, a block is merely missing. Thread-safe.
class DiskCache {
 public:
  // Takes over what an earlier run left in `folder`, which must be this
  // process's alone.
  static absl::StatusOr<std::shared_ptr<DiskCache>> Open(
      const std::string& folder, uint64_t capacity);

  uint64_t capacity() const { return capacity_; }
  uint64_t size() const { return size_; }

  // Each `key` is a SHA-256 in hex.
  // Whether the block was there and sound; if so, `bytes` holds it.
  bool Get(const std::string& key, uint64_t block, std::string& bytes);
  // Whether the block seems to be there. Unlike Get(), does not check its CRC.
  bool Has(const std::string& key, uint64_t block) const;
  // Does nothing if there is no room, or the disk fails.
  void Put(const std::string& key, uint64_t block, absl::string_view bytes);

 private:
  struct Segment {
    std::string name;
    uint64_t size = 0;
    // When the file's own time was last set, to keep the order across restarts.
    absl::Time stamped;
  };

  DiskCache(std::string folder, uint64_t capacity)
      : folder_(std::move(folder)), capacity_(capacity) {}

  Descriptor OpenSegment(const std::string& name, int flags) const;
  void MarkUsed(const std::string& name, const Descriptor& file);
  // Returns the file and an offset with room for `length` bytes, or no file.
  std::pair<Descriptor, uint64_t> Allocate(const std::string& name,
                                           uint64_t length);
  // These need the lock.
  void Evict(std::list<Segment>::iterator segment);
  void ShrinkTo(uint64_t size);

  const std::string folder_;
  const uint64_t capacity_;
  std::atomic<uint64_t> size_ = 0;

  absl::Mutex mutex_;
  // The one used longest ago is first.
  std::list<Segment> segments_;
  absl::flat_hash_map<std::string, std::list<Segment>::iterator> by_name_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_BLOCKS_DISK_CACHE_H_
