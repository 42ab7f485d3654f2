#ifndef LOADSTONE_CORE_STORE_STORED_FOLDER_H_
#define LOADSTONE_CORE_STORE_STORED_FOLDER_H_

#include <memory>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "core/io/folder.h"
#include "core/store/backend.h"
#include "core/store/layout.h"

namespace loadstone {

// The blobs that have been read lately. Thread-safe.
class ReadLog {
 public:
  void Add(const std::string& digest);
  // Those added since the last call.
  absl::flat_hash_set<std::string> Take();

 private:
  absl::Mutex mutex_;
  absl::flat_hash_set<std::string> digests_;
};

// The files of an upload or a bundle. Their reads go into `log`, unless that is
// null. The folder must not outlive `backend`.
FolderPtr MakeStoredFolder(StoreBackend& backend,
                           std::shared_ptr<const layout::Contents> contents,
                           std::shared_ptr<ReadLog> log);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_STORED_FOLDER_H_
