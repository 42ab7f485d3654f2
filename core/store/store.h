#ifndef LOADSTONE_CORE_STORE_STORE_H_
#define LOADSTONE_CORE_STORE_STORE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/caller.h"
#include "core/base/context.h"
#include "core/store/model_names.h"
#include "core/store/published_names.h"
#include "core/store/store_options.h"
#include "core/store/upload.h"

namespace loadstone {

class StoreBackend;

// Holds uploaded files ("sha256:HEX"), bundles of them ("bundle:HEX") and
// published names; see docs/store.md. A caller has the uploads and bundles of
// its owner(), and no others. Thread-safe. Calls block on the disk or the
// network.
class Store {
 public:
  // INVALID_CONFIGURATION: the backend holds a store of another format version.
  static absl::StatusOr<std::unique_ptr<Store>> Create(
      std::unique_ptr<StoreBackend> backend, const StoreOptions& options,
      const Context& context);

  virtual ~Store() = default;

  // Starts an upload, or takes over the one with the same id.
  // UPLOAD_OFFSET_MISMATCH: `spec.offset` is past what QueryUpload() gives.
  // INVALID_CONFIGURATION: a limited caller needs format 2, which is not
  // allowed.
  virtual absl::StatusOr<std::unique_ptr<Upload>> BeginUpload(
      const Caller& caller, const UploadSpec& spec, const Context& context) = 0;

  // The offset at which the upload resumes; zero for an unknown id.
  virtual uint64_t QueryUpload(const Caller& caller,
                               const std::string& upload_id) = 0;

  // This server's uploads that can be resumed, as "unfinished:ID".
  virtual std::vector<ListedModel> ListUnfinished(const Caller& caller) = 0;

  // Returns the bundle's name. `files` maps relative paths to uploads.
  virtual absl::StatusOr<std::string> CreateBundle(
      const Caller& caller, const std::map<std::string, std::string>& files,
      const std::string& entry, const Context& context) = 0;

  // MODEL_NOT_FOUND. Files stay readable if the model is then deleted.
  virtual absl::StatusOr<ResolvedModel> Resolve(const Caller& caller,
                                                absl::string_view model,
                                                const Context& context) = 0;

  virtual absl::StatusOr<std::vector<ListedModel>> List(
      const Caller& caller, const ListQuery& query, const Context& context) = 0;

  // Deletes an upload, finished or not, or a bundle; `with_files`, also the
  // uploads that the bundle is made of. Returns the names that it deleted.
  // MODEL_NOT_FOUND; INVALID_REQUEST for any other kind of name.
  virtual absl::StatusOr<std::vector<std::string>> Delete(
      const Caller& caller, absl::string_view model, bool with_files,
      const Context& context) = 0;

  virtual PublishedNames& published() = 0;
  // Records a name, in place of any that is there. If it stands for an upload
  // or a bundle of its publisher, it keeps the files from then on. So it does
  // for each key of `adapter_refs`, whose value this call sets.
  // INVALID_CONFIGURATION as for BeginUpload().
  virtual absl::Status Publish(Publication publication,
                               const Context& context) = 0;
  // The files that a publication with a `ref` keeps.
  virtual absl::StatusOr<ResolvedModel> ResolveKept(
      const Publication& publication) = 0;

  // Drops what has expired and the bytes that nothing names. Call it every
  // sweep_interval().
  virtual absl::Status Sweep(const Context& context) = 0;
  virtual absl::Duration sweep_interval() const = 0;

  // Of stored files and unfinished uploads. Does not block. What other replicas
  // wrote counts from the next sweep.
  virtual uint64_t size_bytes() const = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_STORE_H_
