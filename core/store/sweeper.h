#ifndef LOADSTONE_CORE_STORE_SWEEPER_H_
#define LOADSTONE_CORE_STORE_SWEEPER_H_

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/base/context.h"
#include "core/store/backend.h"
#include "core/store/catalog.h"
#include "core/store/usage.h"

namespace loadstone {

// Deletes refs past their lifetime and blobs that nothing names. Any number of
// servers may sweep one backend while others write to it. Thread-safe.
class Sweeper {
 public:
  using Digests = absl::flat_hash_set<std::string>;
  // Gives the blobs that published names keep.
  using KeptBlobs = std::function<absl::StatusOr<Digests>(const Context&)>;

  Sweeper(StoreBackend& backend, Catalog& catalog, Usage& usage, KeptBlobs kept)
      : backend_(backend),
        catalog_(catalog),
        usage_(usage),
        kept_(std::move(kept)) {}

  // Brings the usage up to date, and deletes nothing.
  absl::Status Count(const Context& context);

  absl::Status ExpireRefs(absl::Duration lifetime, const Context& context);

  // Deletes the blobs that sweeps have found unnamed for `grace`. For those
  // `in_use`, the grace starts again.
  absl::Status DeleteUnnamed(absl::Duration grace, const Digests& in_use,
                             const Context& context);

 private:
  using Objects = std::map<std::string, StoredObject>;

  // The objects in `folder` that are named by a digest.
  absl::StatusOr<Objects> ListFolder(const std::string& folder,
                                     const Context& context);
  absl::StatusOr<Objects> ListAndCountBlobs(const Context& context);
  absl::StatusOr<Digests> NamedBlobs(const Context& context);
  absl::Status DeleteIfStillUnnamed(const std::vector<std::string>& digests,
                                    const Context& context);

  StoreBackend& backend_;
  Catalog& catalog_;
  Usage& usage_;
  const KeptBlobs kept_;
  // One count of the blobs at a time.
  absl::Mutex mutex_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_SWEEPER_H_
