#include "core/sources/sources.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/sources/limited_folder.h"
#include "core/sources/local_paths.h"
#include "core/sources/remote_sources.h"
#include "core/sources/root_set.h"
#include "core/sources/root_source.h"
#include "core/store/empty_backend.h"
#include "core/store/layout.h"
#include "core/store/local_backend.h"

namespace loadstone {
namespace {

class AllSources final : public Sources {
 public:
  AllSources(RootSet roots, std::string working_folder,
             std::unique_ptr<RemoteSources> remote,
             std::unique_ptr<Store> store)
      : roots_(std::move(roots)),
        working_folder_(std::move(working_folder)),
        remote_(std::move(remote)),
        store_(std::move(store)) {}

  absl::StatusOr<ResolvedModel> Resolve(const Caller& caller,
                                        absl::string_view model,
                                        const Context& context) const override {
    if (model.empty()) {
      return Error(reason::kInvalidRequest,
                   "the request names no model; set `model` to a name that "
                   "ListModels gives");
    }
    RETURN_IF_ERROR(context.limits().name_bytes.Check(
        model.size(), "the length of the model's name"));
    if (layout::HasStoreScheme(model))
      return store_->Resolve(caller, model, context);
    if (IsUrl(model)) return ResolveUrl(caller.prefixes, model, context);
    if (!working_folder_.empty())
      return ResolveLocalPath(roots_, working_folder_, model, context);
    return ResolvePath(caller.prefixes, model, context);
  }

  absl::StatusOr<std::vector<ListedModel>> List(
      const Caller& caller, const ListQuery& query, const NameFilter& is_model,
      const Context& context) const override {
    if (!working_folder_.empty())
      return ListLocalPaths(roots_, working_folder_, query, is_model, context);
    ASSIGN_OR_RETURN(std::vector<ListedModel> models,
                     store_->List(caller, query, context));
    ASSIGN_OR_RETURN(
        std::vector<ListedModel> files,
        ListRoots(roots_.Within(caller.prefixes), query, is_model, context));
    std::move(files.begin(), files.end(), std::back_inserter(models));
    ASSIGN_OR_RETURN(std::vector<ListedModel> names,
                     store_->published().List(caller.prefixes, query, context));
    std::move(names.begin(), names.end(), std::back_inserter(models));
    SortAndTrim(models, query.limit);
    return models;
  }

  Store& store() const override { return *store_; }
  const std::string& cache_dir() const override { return remote_->cache_dir(); }
  CachedModels* cached_models() const override {
    return remote_->cached_models();
  }
  uint64_t fetched_bytes() const override { return remote_->fetched_bytes(); }

 private:
  // These two check the name before they look for it, so that a refusal is the
  // same whether or not the model exists.
  absl::StatusOr<ResolvedModel> ResolveUrl(const Prefixes& prefixes,
                                           absl::string_view model,
                                           const Context& context) const {
    std::string top;
    if (absl::StartsWith(model, kHubScheme)) {
      ASSIGN_OR_RETURN(const HubPath name, HubPath::Parse(model));
      RETURN_IF_ERROR(prefixes.Check(WithoutRevision(name)));
      top = kHubScheme + name.repo;
    } else if (absl::StartsWith(model, kS3Scheme)) {
      ASSIGN_OR_RETURN(const S3Path name, S3Path::Parse(model));
      RETURN_IF_ERROR(prefixes.Check(name.url()));
      top = kS3Scheme + name.bucket;
    }
    ASSIGN_OR_RETURN(ResolvedModel found, remote_->Resolve(model, context));
    return LimitTo(prefixes, std::move(top), std::move(found));
  }

  absl::StatusOr<ResolvedModel> ResolvePath(const Prefixes& prefixes,
                                            absl::string_view model,
                                            const Context& context) const {
    // An absolute path is checked by the walk, once its root is known.
    if (!absl::StartsWith(model, "/")) {
      ASSIGN_OR_RETURN(const std::string path, NormalizePath(model));
      RETURN_IF_ERROR(prefixes.Check(path));
    }
    ASSIGN_OR_RETURN(ResolvedModel found,
                     ResolveInRoots(roots_.Within(prefixes), model, context));
    RETURN_IF_ERROR(prefixes.Check(found.path));
    return LimitTo(prefixes, "", std::move(found));
  }

  const RootSet roots_;
  const std::string working_folder_;
  const std::unique_ptr<RemoteSources> remote_;
  const std::unique_ptr<Store> store_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sources>> Sources::Create(
    const SourceOptions& options) {
  ASSIGN_OR_RETURN(RootSet roots,
                   RootSet::Create(options.roots, options.immutable_roots));
  // A local store is claimed first: the cache may be inside it.
  std::unique_ptr<StoreBackend> backend;
  if (!options.working_folder.empty()) {
    backend = MakeEmptyBackend();
  } else if (!IsUrl(options.store)) {
    ASSIGN_OR_RETURN(backend, OpenLocalBackend(options.store));
  }
  ASSIGN_OR_RETURN(auto remote, RemoteSources::Create(options));
  if (backend == nullptr) {
    ASSIGN_OR_RETURN(backend, remote->OpenBackend(options.store));
  }
  auto store =
      Store::Create(std::move(backend), options.store_options, Context());
  if (!store.ok()) {
    return Error(reason::kInvalidConfiguration, "cannot open the store ",
                 Quote(options.store), ": ", store.status().message());
  }
  return std::make_unique<AllSources>(std::move(roots), options.working_folder,
                                      std::move(remote), *std::move(store));
}

}  // namespace loadstone
