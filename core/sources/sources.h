#ifndef LOADSTONE_CORE_SOURCES_SOURCES_H_
#define LOADSTONE_CORE_SOURCES_SOURCES_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/caller.h"
#include "core/base/context.h"
#include "core/base/limits.h"
#include "core/remote/s3/s3_options.h"
#include "core/store/model_names.h"
#include "core/store/store.h"
#include "core/store/store_options.h"

namespace loadstone {

class CachedModels;
class MemoryBudget;

// Takes a warning for the operator: an event's name, and a message. It must be
// thread-safe.
using WarningSink = std::function<void(absl::string_view, absl::string_view)>;

// Endpoints and credentials come from the environment; see docs/sources.md.
struct SourceOptions {
  // --root: folders to serve, searched in order.
  std::vector<std::string> roots;
  // --immutable-roots: no file under them is ever written to in place.
  bool immutable_roots = false;
  // --store: a folder, made if need be, or s3://BUCKET[/PREFIX]. Required.
  std::string store;
  StoreOptions store_options;
  // --allow: the hf:// and s3:// prefixes that callers may name.
  std::vector<std::string> allow;
  // --cache-dir: holds remote bytes, and uploads on their way to a bucket.
  // Empty: "cache" in a local store, or else a temporary folder.
  std::string cache_dir;
  // --disk-cache-bytes: bounds the remote bytes in `cache_dir`.
  uint64_t disk_cache_bytes = 10 * kGiB;
  S3Options s3;
  // Set for a private server, whose one root is "/": where relative paths
  // start.
  // Such a server has an empty store, whatever `store` says.
  std::string working_folder;
  // Both may be null. `memory` is charged for listings and for reading ahead,
  // and must outlive the sources.
  MemoryBudget* memory = nullptr;
  WarningSink warn;
};

// Says by its base name whether a file belongs in a listing.
using NameFilter = std::function<bool(absl::string_view)>;

// Every place that a model can come from. Thread-safe. Calls block on the disk
// or the network. Folders must not outlive it; files may.
class Sources {
 public:
  // INVALID_CONFIGURATION says which option is wrong, or that another server
  // has the store.
  static absl::StatusOr<std::unique_ptr<Sources>> Create(
      const SourceOptions& options);

  virtual ~Sources() = default;

  // Finds the folder that holds `model`, which is any name that the API takes
  // but a published one; see FollowName().
  // The folder gives only what `caller` may read.
  //
  // MODEL_NOT_FOUND, INVALID_PATH, PATH_OUTSIDE_ROOTS, SOURCE_NOT_ALLOWED; for
  // remote models also SOURCE_FORBIDDEN, MODEL_GATED, SOURCE_UNAVAILABLE.
  virtual absl::StatusOr<ResolvedModel> Resolve(
      const Caller& caller, absl::string_view model,
      const Context& context) const = 0;

  // Uploads, bundles, published names and the files under the roots that pass
  // `is_model`, as far as `caller` may read them. To page, ask for one more
  // than you need and pass the last name as `after`.
  virtual absl::StatusOr<std::vector<ListedModel>> List(
      const Caller& caller, const ListQuery& query, const NameFilter& is_model,
      const Context& context) const = 0;

  virtual Store& store() const = 0;

  // This server's own folder for what it can make again. It exists.
  virtual const std::string& cache_dir() const = 0;

  // What the disk cache holds. Null if this server reads nothing remote.
  virtual CachedModels* cached_models() const = 0;
  // Bytes fetched since the start. It does not block.
  virtual uint64_t fetched_bytes() const = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_SOURCES_H_
