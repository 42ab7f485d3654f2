#ifndef LOADSTONE_CORE_LOADER_MODEL_LOADER_H_
#define LOADSTONE_CORE_LOADER_MODEL_LOADER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/loader/lookup.h"
#include "core/loader/publisher.h"
#include "core/loader/recent_views.h"
#include "core/loader/repository.h"
#include "core/loader/view_folder.h"
#include "core/store/layout.h"

namespace loadstone {

// Goes from a model's name to what a call needs of it, doing each piece of work
// once for as long as the files stay the same. Thread-safe. Calls block.
class ModelLoader {
 public:
  struct Options {
    ResultCache::Size cache_capacity;
    // How much costly parsing and resolving may run at once; the rest waits.
    int max_parses = 1;
    std::shared_ptr<SpillArea> spill_area;
    FolderOptions folders;
    ParseObserver on_parsed = [](const auto&, auto) {};
  };

  // `sources` must outlive this, and `memory` all that it loads.
  ModelLoader(const Sources& sources, MemoryBudget& memory, Options options);

  absl::StatusOr<Loaded<ResolvedView>> LoadView(const Caller& caller,
                                                absl::string_view model,
                                                const v1::View& view,
                                                const Context& context);
  // As LoadView(), but a bucket is not asked again if it has just shown that
  // the view has `fingerprint`. The result may still have another.
  absl::StatusOr<Loaded<ResolvedView>> LoadViewAgain(
      const Caller& caller, absl::string_view model, const v1::View& view,
      absl::string_view fingerprint, const Context& context);
  absl::StatusOr<Loaded<Tree>> LoadTree(const Caller& caller,
                                        absl::string_view model,
                                        const v1::View& view,
                                        const Context& context);
  absl::StatusOr<Loaded<std::vector<v1::ConfigEntry>>> LoadConfig(
      const Caller& caller, absl::string_view model,
      const std::string& top_level_key, const Context& context);
  absl::StatusOr<Loaded<graph::NormalizedModel>> LoadGraph(
      const Caller& caller, absl::string_view model,
      const v1::GraphOptions& options, const Context& context);

  // A `max_shard_bytes` of zero stands for that of the options.
  absl::StatusOr<Loaded<ModelFolder>> LoadFolder(const Caller& caller,
                                                 absl::string_view model,
                                                 const v1::View& view,
                                                 uint64_t max_shard_bytes,
                                                 const Context& context);
  absl::StatusOr<std::shared_ptr<const ModelFolder>> LoadRepository(
      const Caller& caller, const RepositoryQuery& query,
      const Context& context);

  // As Lookup::Derive().
  template <typename T, typename Input>
  absl::StatusOr<std::shared_ptr<const T>> Derive(
      const Caller& caller, const Loaded<Input>& input,
      absl::string_view request, const Context& context,
      absl::FunctionRef<absl::StatusOr<T>(const Context&)> make) {
    return Lookup(services_, caller).Derive<T>(input, request, context, make);
  }

  // Lets go of the files of an upload or bundle, so that their disk space can
  // return.
  void Forget(const Caller& caller, const std::string& model) {
    cache_.EvictSource(layout::FolderId(model, caller.owner()));
  }

  Publisher publisher() const { return {services_, options_.folders}; }

  ResultCache& cache() { return cache_; }

 private:
  const Options options_;
  ResultCache cache_;
  RecentViews recent_views_;
  WorkScheduler scheduler_;
  const Lookup::Services services_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_MODEL_LOADER_H_
