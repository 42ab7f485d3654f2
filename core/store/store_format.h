#ifndef LOADSTONE_CORE_STORE_STORE_FORMAT_H_
#define LOADSTONE_CORE_STORE_STORE_FORMAT_H_

#include <atomic>

#include "absl/status/status.h"
#include "core/base/context.h"
#include "core/store/backend.h"

namespace loadstone {

// The store's format version. It stays 1, which older releases can open, until
// an owner's upload or a published name needs 2. Thread-safe.
class StoreFormat {
 public:
  // `upgrade_shared`: whether a backend that other servers use may become 2.
  StoreFormat(StoreBackend& backend, bool upgrade_shared)
      : backend_(backend), may_upgrade_(upgrade_shared || !backend.shared()) {}

  // Checks the version, or records it in a new store. INVALID_CONFIGURATION.
  absl::Status Open(const Context& context);

  // Call it before writing what only version 2 has. INVALID_CONFIGURATION if
  // that needs the operator's consent.
  absl::Status RequireVersion2(const Context& context);

  // Learns of another replica's upgrade, and renews HoldOffOldSweeps().
  absl::Status Refresh(const Context& context);

  // Keeps servers of version 1 that still run on a shared store of version 2
  // from deleting anything for two days. They cannot see published names, and
  // would take the files that only those keep for garbage.
  absl::Status HoldOffOldSweeps(const Context& context);

  // False if the store had version 1 at the last look, and this server was not
  // told that it may change. Does not block.
  bool MayBeVersion2() const { return is_version_2_ || may_upgrade_; }

 private:
  // Returns whether the store has a version at all.
  absl::StatusOr<bool> ReadVersion(const Context& context);

  StoreBackend& backend_;
  const bool may_upgrade_;
  std::atomic<bool> is_version_2_ = false;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_STORE_FORMAT_H_
