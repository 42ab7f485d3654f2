#ifndef LOADSTONE_CORE_STORE_CATALOG_H_
#define LOADSTONE_CORE_STORE_CATALOG_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/base/context.h"
#include "core/store/backend.h"
#include "core/store/layout.h"
#include "core/store/model_names.h"
#include "core/store/reclaim.h"

namespace loadstone {

// Reads and writes the refs, which give blobs their names. A ref is written
// only after its blobs, and under an Intent. Thread-safe.
class Catalog {
 public:
  using ContentsPtr = std::shared_ptr<const layout::Contents>;

  Catalog(StoreBackend& backend, Reclaim reclaim)
      : backend_(backend), reclaim_(std::move(reclaim)) {}

  // Costs one request. MODEL_NOT_FOUND, DATA_CORRUPTED.
  absl::StatusOr<ContentsPtr> Read(const layout::Name& name,
                                   const Context& context);
  // As Read(), for a ref that a listing has just shown: often costs none.
  absl::StatusOr<ContentsPtr> ReadListed(const layout::Name& name,
                                         const Context& context);

  // If the upload is there and whole, starts its lifetime anew and returns its
  // size.
  absl::StatusOr<std::optional<uint64_t>> RenewUpload(const std::string& digest,
                                                      const Context& context);
  absl::Status AddUpload(const std::string& digest, const StagedFile& file,
                         const Context& context);
  absl::StatusOr<std::string> AddBundle(
      const std::map<std::string, std::string>& files, const std::string& entry,
      const Context& context);

  // Gives `keep` the texts of one or more refs, and a context in which to
  // record them elsewhere. No sweep deletes the refs' blobs before `keep`
  // returns.
  absl::Status CopyRefs(
      const std::vector<layout::Name>& names, const Context& context,
      absl::FunctionRef<absl::Status(std::vector<std::string>, const Context&)>
          keep);

  absl::Status Remove(const layout::Name& name, const Context& context);
  // Removes the uploads that are the files of `bundle`, and returns the names
  // of those that were still there.
  absl::StatusOr<std::vector<std::string>> RemoveFilesOf(
      const layout::Name& bundle, const Context& context);

  absl::StatusOr<std::vector<ListedModel>> List(const ListQuery& query,
                                                const Context& context);

 private:
  ContentsPtr Remembered(const layout::Name& name);
  absl::StatusOr<ContentsPtr> Fetch(const layout::Name& name,
                                    const Context& context);
  absl::StatusOr<std::optional<uint64_t>> SizeIfWhole(const layout::Name& name,
                                                      const Context& context);
  absl::StatusOr<std::vector<ListedModel>> ListRefs(bool bundles,
                                                    const ListQuery& query,
                                                    const Context& context);

  StoreBackend& backend_;
  const Reclaim reclaim_;

  absl::Mutex mutex_;
  // By digest, which fixes the contents.
  absl::flat_hash_map<std::string, ContentsPtr> bundles_;
  uint64_t bundle_bytes_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_CATALOG_H_
