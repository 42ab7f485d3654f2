#include "core/store/store.h"

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "absl/synchronization/mutex.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/backend.h"
#include "core/store/layout.h"
#include "core/store/space.h"
#include "core/store/store_format.h"

namespace loadstone {
namespace {

class BackedStore final : public Store {
 public:
  BackedStore(std::unique_ptr<StoreBackend> backend,
              const StoreOptions& options)
      : backend_(std::move(backend)),
        options_(options),
        format_(*backend_, options.upgrade_shared),
        published_(*backend_, format_),
        total_(options.quota_bytes),
        reclaim_([this](const Context& context) { ReclaimSpace(context); }) {}

  absl::Status Start(const Context& context) {
    RETURN_IF_ERROR(format_.Open(context));
    RETURN_IF_ERROR(SpaceOf("").Count(context));
    ASSIGN_OR_RETURN(const auto owners, ListOwners(context));
    for (const std::string& owner : owners)
      RETURN_IF_ERROR(SpaceOf(owner).Count(context));
    registered_.insert(owners.begin(), owners.end());
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Upload>> BeginUpload(
      const Caller& caller, const UploadSpec& spec,
      const Context& context) override {
    const std::string owner = caller.owner();
    RETURN_IF_ERROR(
        WithRoom(reclaim_, context, [&] { return Register(owner, context); }));
    Space& space = SpaceOf(owner);
    space.usage().set_quota(caller.store_quota_bytes);
    return space.uploads().Begin(spec, context);
  }

  uint64_t QueryUpload(const Caller& caller,
                       const std::string& upload_id) override {
    return SpaceOf(caller.owner()).uploads().Query(upload_id);
  }

  std::vector<ListedModel> ListUnfinished(const Caller& caller) override {
    return SpaceOf(caller.owner()).uploads().List();
  }

  absl::StatusOr<std::string> CreateBundle(
      const Caller& caller, const std::map<std::string, std::string>& files,
      const std::string& entry, const Context& context) override {
    Catalog& catalog = SpaceOf(caller.owner()).catalog();
    return WithRoom(reclaim_, context,
                    [&] { return catalog.AddBundle(files, entry, context); });
  }

  absl::StatusOr<ResolvedModel> Resolve(const Caller& caller,
                                        absl::string_view model,
                                        const Context& context) override {
    Space& space = SpaceOf(caller.owner());
    ASSIGN_OR_RETURN(const auto name, layout::Name::ParseWithPath(model));
    ASSIGN_OR_RETURN(auto contents, space.catalog().Read(name, context));
    return space.Open(name, std::move(contents));
  }

  absl::StatusOr<std::vector<ListedModel>> List(
      const Caller& caller, const ListQuery& query,
      const Context& context) override {
    return SpaceOf(caller.owner()).catalog().List(query, context);
  }

  absl::StatusOr<std::vector<std::string>> Delete(
      const Caller& caller, absl::string_view model, bool with_files,
      const Context& context) override {
    Space& space = SpaceOf(caller.owner());
    if (absl::ConsumePrefix(&model, layout::kUnfinishedScheme)) {
      RETURN_IF_ERROR(space.uploads().Discard(std::string(model)));
      return std::vector{absl::StrCat(layout::kUnfinishedScheme, model)};
    }
    if (!layout::HasStoreScheme(model)) {
      return Error(reason::kInvalidRequest, "cannot delete ", Quote(model),
                   ": only uploads and bundles can be deleted; give "
                   "'sha256:HEX' or 'bundle:HEX', or unpublish a name");
    }
    ASSIGN_OR_RETURN(const auto name, layout::Name::Parse(model));
    std::vector<std::string> deleted;
    // The bundle goes last, so that a call that is cut off can be repeated.
    if (with_files && name.is_bundle) {
      ASSIGN_OR_RETURN(deleted, space.catalog().RemoveFilesOf(name, context));
    }
    RETURN_IF_ERROR(space.catalog().Remove(name, context));
    deleted.push_back(name.model());
    return deleted;
  }

  PublishedNames& published() override { return published_; }

  absl::Status Publish(Publication publication,
                       const Context& context) override {
    return WithRoom(reclaim_, context, [&]() -> absl::Status {
      RETURN_IF_ERROR(format_.RequireVersion2(context));
      // The uploads and bundles to keep, and where each one's ref goes.
      std::vector<layout::Name> names;
      std::vector<std::string*> refs;
      if (layout::HasStoreScheme(publication.model)) {
        ASSIGN_OR_RETURN(names.emplace_back(),
                         layout::Name::ParseWithPath(publication.model));
        publication.model = names.back().model_with_path();
        refs.push_back(&publication.ref);
      }
      for (auto& [adapter, ref] : publication.adapter_refs) {
        ASSIGN_OR_RETURN(names.emplace_back(),
                         layout::Name::ParseWithPath(adapter));
        refs.push_back(&ref);
      }
      if (names.empty()) return published_.Write(publication, context);
      Catalog& catalog = SpaceOf(publication.publisher.owner()).catalog();
      return catalog.CopyRefs(
          names, context,
          [&](std::vector<std::string> texts, const Context& guarded) {
            RETURN_IF_ERROR(format_.HoldOffOldSweeps(guarded));
            for (size_t i = 0; i < refs.size(); ++i)
              *refs[i] = std::move(texts[i]);
            return published_.Write(publication, guarded);
          });
    });
  }

  absl::StatusOr<ResolvedModel> ResolveKept(
      const Publication& publication) override {
    ASSIGN_OR_RETURN(const auto name,
                     layout::Name::ParseWithPath(publication.model));
    ASSIGN_OR_RETURN(auto contents, layout::DecodeRef(name, publication.ref));
    return SpaceOf(publication.publisher.owner())
        .Open(name,
              std::make_shared<const layout::Contents>(std::move(contents)));
  }

  absl::Status Sweep(const Context& context) override {
    // A later format may name blobs in ways that this server cannot see.
    absl::Status status = format_.Refresh(context);
    if (HasReason(status, reason::kInvalidConfiguration)) return status;
    const auto owners = ListOwners(context);
    status.Update(owners.status());
    for (const std::string& owner : owners.value_or(std::vector<std::string>()))
      SpaceOf(owner);
    for (Space* space : AllSpaces())
      status.Update(space->Sweep(options_, context));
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

  uint64_t size_bytes() const override { return total_.bytes(); }

 private:
  // Makes the object if need be, which writes nothing.
  Space& SpaceOf(const std::string& owner) {
    const absl::MutexLock lock(&mutex_);
    return spaces_
        .try_emplace(owner, owner, *backend_, total_, published_, reclaim_)
        .first->second;
  }

  std::vector<Space*> AllSpaces() {
    const absl::MutexLock lock(&mutex_);
    std::vector<Space*> spaces;
    spaces.reserve(spaces_.size());
    for (auto& [owner, space] : spaces_) spaces.push_back(&space);
    return spaces;
  }

  absl::StatusOr<std::vector<std::string>> ListOwners(const Context& context) {
    std::vector<std::string> owners;
    const auto collect = [&](const StoredObject& marker) {
      owners.push_back(marker.name);
      return true;
    };
    RETURN_IF_ERROR(backend_->List(layout::kOwners, "", collect, context));
    return owners;
  }

  // Records that `owner` has a space, so that every replica sweeps and counts
  // it.
  absl::Status Register(const std::string& owner, const Context& context) {
    if (const absl::MutexLock lock(&mutex_); registered_.contains(owner))
      return absl::OkStatus();
    RETURN_IF_ERROR(format_.RequireVersion2(context));
    RETURN_IF_ERROR(backend_->Put(layout::kOwners + owner, "", context));
    // Another replica may have filled it since this one's last sweep.
    RETURN_IF_ERROR(SpaceOf(owner).Count(context));
    const absl::MutexLock lock(&mutex_);
    registered_.insert(owner);
    return absl::OkStatus();
  }

  // Frees space at once. The grace period protects other replicas' readers, so
  // it is skipped if there are no other replicas.
  void ReclaimSpace(const Context& context) {
    if (backend_->shared()) return;
    for (Space* space : AllSpaces())
      space->SweepWithoutGrace(context).IgnoreError();
  }

  const std::unique_ptr<StoreBackend> backend_;
  const StoreOptions options_;
  StoreFormat format_;
  PublishedNames published_;
  Usage::Total total_;
  const Reclaim reclaim_;

  absl::Mutex mutex_;
  // By owner. None is ever removed.
  std::map<std::string, Space> spaces_;
  std::set<std::string> registered_ = {""};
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
