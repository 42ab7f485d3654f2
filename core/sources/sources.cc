#include "core/sources/sources.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/sources/root_set.h"
#include "core/sources/root_source.h"
#include "core/store/layout.h"
#include "core/store/local_backend.h"

namespace loadstone {
namespace {

class AllSources final : public Sources {
 public:
  AllSources(RootSet roots, std::unique_ptr<Store> store)
      : roots_(std::move(roots)), store_(std::move(store)) {}

  absl::StatusOr<ResolvedModel> Resolve(absl::string_view model,
                                        const Context& context) const override {
    if (model.empty()) {
      return Error(reason::kInvalidRequest,
                   "the request names no model; set `model` to a name that "
                   "ListModels gives");
    }
    RETURN_IF_ERROR(context.limits().name_bytes.Check(
        model.size(), "the length of the model's name"));
    if (layout::HasStoreScheme(model)) return store_->Resolve(model, context);
    return ResolveInRoots(roots_, model, context);
  }

  absl::StatusOr<std::vector<ListedModel>> List(
      const ListQuery& query, const NameFilter& is_model,
      const Context& context) const override {
    ASSIGN_OR_RETURN(std::vector<ListedModel> models,
                     store_->List(query, context));
    ASSIGN_OR_RETURN(std::vector<ListedModel> files,
                     ListRoots(roots_, query, is_model, context));
    std::move(files.begin(), files.end(), std::back_inserter(models));
    SortAndTrim(models, query.limit);
    return models;
  }

  Store& store() const override { return *store_; }
  uint64_t disk_cache_bytes() const override { return 0; }
  uint64_t fetched_bytes() const override { return 0; }

 private:
  const RootSet roots_;
  const std::unique_ptr<Store> store_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sources>> Sources::Create(
    const SourceOptions& options) {
  ASSIGN_OR_RETURN(RootSet roots, RootSet::Create(options.roots));
  ASSIGN_OR_RETURN(auto backend, OpenLocalBackend(options.store));
  ASSIGN_OR_RETURN(auto store, Store::Create(std::move(backend),
                                             options.store_options, Context()));
  return std::make_unique<AllSources>(std::move(roots), std::move(store));
}

}  // namespace loadstone
