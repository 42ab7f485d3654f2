#ifndef LOADSTONE_CORE_REMOTE_BLOCKS_REMOTE_FILES_H_
#define LOADSTONE_CORE_REMOTE_BLOCKS_REMOTE_FILES_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "core/io/byte_file.h"
#include "core/remote/blocks/disk_cache.h"
#include "core/remote/http/range_request.h"

namespace loadstone {

class BlockExchange;
class MemoryBudget;
class ReadAheadRoom;
struct Network;

// One version of a remote file.
struct RemoteObject {
  // Its key in the disk cache.
  std::string CacheKey() const;

  // As in ByteFile.
  std::string name;
  std::string identity;
  uint64_t size = 0;
  // The service that issued `identity`, such as an endpoint. It is part of the
  // cache's key, so that two services' identities cannot collide.
  std::string origin;
  Fetcher fetch;
};

// Reads remote files through the disk cache, fetching what is missing in
// parallel, with retries, and once for all callers. Thread-safe.
class RemoteFiles {
 public:
  // `memory` may be null. It must outlive every expectation of a file.
  explicit RemoteFiles(std::shared_ptr<DiskCache> disk,
                       MemoryBudget* memory = nullptr);
  // Ends the downloads. Files that outlive this can fetch no more.
  ~RemoteFiles();

  // Makes no request.
  FilePtr Open(RemoteObject object);

  uint64_t fetched_bytes() const;

 private:
  const std::shared_ptr<DiskCache> disk_;
  const std::shared_ptr<ReadAheadRoom> room_;
  const std::shared_ptr<Network> network_;

  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<BlockExchange>> exchanges_;
  size_t prune_at_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_BLOCKS_REMOTE_FILES_H_
