#ifndef LOADSTONE_CORE_SOURCES_CACHED_MODELS_H_
#define LOADSTONE_CORE_SOURCES_CACHED_MODELS_H_

#include <cstddef>
#include <cstdint>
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
#include "core/remote/blocks/disk_cache.h"
#include "core/sources/model_record.h"

namespace loadstone {

// As v1::CachedModel.
struct CachedModel {
  std::string model;
  std::string version;
  uint64_t cached_bytes = 0;
  uint64_t total_bytes = 0;
  size_t file_count = 0;
  absl::Time last_use;
  bool pinned = false;
};

// Knows the disk cache's blocks by model, so that an operator can list, evict
// and pin them. Each version of a model has a small file, which outlives the
// server. Thread-safe.
class CachedModels {
 public:
  struct Evicted {
    uint64_t freed_bytes = 0;
    // The ModelRecord::source of each version.
    std::vector<std::string> sources;
  };

  // Opens the disk cache in `folder` too, with the pins of earlier runs.
  static absl::StatusOr<std::unique_ptr<CachedModels>> Open(
      const std::string& folder, uint64_t capacity);

  const std::shared_ptr<DiskCache>& disk() const { return disk_; }
  // The rest of the capacity is kept for other models.
  uint64_t most_pinned_bytes() const { return disk_->capacity() / 10 * 9; }

  // Notes what one call has opened, as part of the version that agrees with it.
  void NoteUse(ModelRecord use);

  // The first `limit` that start with `prefix` and whose model and version come
  // after `after`. Those with no bytes are left out, unless they are pinned.
  std::vector<CachedModel> List(
      absl::string_view prefix,
      const std::pair<std::string, std::string>& after, size_t limit);

  // These two take any name of a model, and an empty `version` for all.
  // MODEL_NOT_FOUND: it is not known. Evict() also gives MODEL_PINNED.
  absl::StatusOr<Evicted> Evict(absl::string_view model, std::string version);
  absl::Status Unpin(absl::string_view model, std::string version);

  // Pins the files with these identities, which a call has just opened for
  // `resolved_model`. It fetches nothing.
  // INVALID_REQUEST: none is a remote model's.
  // CACHE_FULL: pins would pass most_pinned_bytes().
  absl::Status Pin(absl::string_view resolved_model,
                   absl::flat_hash_set<std::string> identities);
  // The models that pin these files. CACHE_FULL unless the files are whole on
  // the disk.
  absl::StatusOr<std::vector<CachedModel>> ConfirmPins(
      const absl::flat_hash_set<std::string>& identities);

 private:
  struct Known {
    ModelRecord record;
    std::string path;
    // What it takes of the bound on all records.
    uint64_t cost = 0;
    absl::Time last_use;
    // The time of its file, which keeps `last_use` across restarts.
    absl::Time stamped;
  };
  using ByModel = std::multimap<std::string, Known>;

  explicit CachedModels(std::string folder) : folder_(std::move(folder)) {}

  absl::Status ReadRecords();

  // These need the lock.
  absl::StatusOr<std::vector<ByModel::iterator>> Find(absl::string_view model,
                                                      std::string version);
  CachedModel Describe(const Known& known) const;
  CachePins Pins() const;
  absl::Status Save(Known& known, bool durable);
  void Forget(ByModel::iterator known);
  // Forgets the models used longest ago, until the records are within bounds.
  void Prune(const Known& spared);

  const std::string folder_;
  std::shared_ptr<DiskCache> disk_;

  absl::Mutex mutex_;
  ByModel by_model_;
  uint64_t cost_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_CACHED_MODELS_H_
