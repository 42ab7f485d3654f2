#include "core/store/store.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/backend.h"
#include "core/store/catalog.h"
#include "core/store/intents.h"
#include "core/store/layout.h"
#include "core/store/stored_folder.h"
#include "core/store/sweeper.h"
#include "core/store/uploads.h"
#include "core/store/usage.h"

namespace loadstone {
namespace {

// Checks the format version, or records it in a new store.
absl::Status EnsureFormat(StoreBackend& backend, const Context& context) {
  // Blobs first: a replica that starts beside this one writes FORMAT before
  // any.
  bool has_blobs = false;
  const auto note = [&](const StoredObject&) {
    has_blobs = true;
    return false;
  };
  RETURN_IF_ERROR(backend.List(layout::kBlobs, "", note, context));
  ASSIGN_OR_RETURN(const auto format, backend.Get(layout::kFormatKey, context));
  if (format == layout::kFormat) return absl::OkStatus();
  if (format) {
    return Error(reason::kInvalidConfiguration, "the store's format is ",
                 Quote(*format), ", but this server reads ",
                 Quote(layout::kFormat),
                 "; run the release that wrote it, or give another --store");
  }
  if (has_blobs) {  // A hub cache looks like this, and a sweep would empty it.
    return Error(reason::kInvalidConfiguration,
                 "the store has 'blobs' but no 'FORMAT', so it belongs to "
                 "something else; give --store a place of its own");
  }
  return backend.Put(layout::kFormatKey, layout::kFormat, context);
}

absl::Status CheckUnlimited(const Caller& caller) {
  if (!caller.prefixes.limited()) return absl::OkStatus();
  return Error(reason::kSourceNotAllowed,
               "uploads belong to unlimited tokens; use one without models=");
}

class BackedStore final : public Store {
 public:
  BackedStore(std::unique_ptr<StoreBackend> backend,
              const StoreOptions& options)
      : backend_(std::move(backend)),
        options_(options),
        usage_(options.quota_bytes),
        catalog_(*backend_),
        sweeper_(*backend_, catalog_, usage_),
        uploads_(backend_->staging_folder(), catalog_, usage_,
                 [this](const Context& context) { Reclaim(context); }),
        reads_(backend_->shared() ? std::make_shared<ReadLog>() : nullptr) {}

  absl::Status Start(const Context& context) {
    RETURN_IF_ERROR(EnsureFormat(*backend_, context));
    RETURN_IF_ERROR(
        Intent::RemoveStale(*backend_, /*all=*/!backend_->shared(), context));
    return sweeper_.Count(context);
  }

  absl::StatusOr<std::unique_ptr<Upload>> BeginUpload(
      const Caller& caller, const UploadSpec& spec,
      const Context& context) override {
    RETURN_IF_ERROR(CheckUnlimited(caller));
    return uploads_.Begin(spec, context);
  }

  uint64_t QueryUpload(const Caller& caller,
                       const std::string& upload_id) override {
    return caller.prefixes.limited() ? 0 : uploads_.Query(upload_id);
  }

  absl::StatusOr<std::string> CreateBundle(
      const Caller& caller, const std::map<std::string, std::string>& files,
      const std::string& entry, const Context& context) override {
    RETURN_IF_ERROR(CheckUnlimited(caller));
    return catalog_.AddBundle(files, entry, context);
  }

  absl::StatusOr<ResolvedModel> Resolve(const Caller& caller,
                                        absl::string_view model,
                                        const Context& context) override {
    RETURN_IF_ERROR(CheckUnlimited(caller));
    ASSIGN_OR_RETURN(const auto name, layout::Name::Parse(model));
    ASSIGN_OR_RETURN(const auto contents, catalog_.Read(name, context));
    return ResolvedModel{MakeStoredFolder(*backend_, contents, reads_),
                         name.model(), contents->entry, name.model()};
  }

  absl::StatusOr<std::vector<ListedModel>> List(
      const Caller& caller, const ListQuery& query,
      const Context& context) override {
    if (caller.prefixes.limited()) return std::vector<ListedModel>();
    return catalog_.List(query, context);
  }

  absl::Status Delete(const Caller& caller, absl::string_view model,
                      const Context& context) override {
    RETURN_IF_ERROR(CheckUnlimited(caller));
    if (!layout::HasStoreScheme(model)) {
      return Error(reason::kInvalidRequest, "cannot delete ", Quote(model),
                   ": only uploads and bundles can be deleted; give "
                   "'sha256:HEX' or 'bundle:HEX'");
    }
    ASSIGN_OR_RETURN(const auto name, layout::Name::Parse(model));
    return catalog_.Remove(name, context);
  }

  absl::Status Sweep(const Context& context) override {
    uploads_.Expire(options_.upload_expiry);
    absl::Status status =
        Intent::RemoveStale(*backend_, /*all=*/false, context);
    if (options_.lifetime > absl::ZeroDuration()) {
      status.Update(sweeper_.ExpireRefs(options_.lifetime, context));
    }
    status.Update(sweeper_.DeleteUnnamed(
        options_.sweep_grace, reads_ ? reads_->Take() : Sweeper::Digests(),
        context));
    return status;
  }

  absl::Duration sweep_interval() const override {
    absl::Duration shortest = absl::Minutes(20);
    for (const absl::Duration period :
         {options_.sweep_grace, options_.upload_expiry, options_.lifetime}) {
      if (period > absl::ZeroDuration()) shortest = std::min(shortest, period);
    }
    return std::max(shortest / 4, absl::Milliseconds(250));
  }

  uint64_t size_bytes() const override { return usage_.total(); }

 private:
  // Frees space at once. The grace period protects other replicas' readers, so
  // it is skipped if there are no other replicas.
  void Reclaim(const Context& context) {
    if (backend_->shared()) return;
    sweeper_.DeleteUnnamed(absl::ZeroDuration(), {}, context).IgnoreError();
  }

  const std::unique_ptr<StoreBackend> backend_;
  const StoreOptions options_;
  Usage usage_;
  Catalog catalog_;
  Sweeper sweeper_;
  Uploads uploads_;
  // Null if open files outlive their blobs anyway.
  const std::shared_ptr<ReadLog> reads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Create(
    std::unique_ptr<StoreBackend> backend, const StoreOptions& options,
    const Context& context) {
  auto store = std::make_unique<BackedStore>(std::move(backend), options);
  RETURN_IF_ERROR(store->Start(context));
  return store;
}

}  // namespace loadstone
