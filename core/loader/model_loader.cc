#include "core/loader/model_loader.h"

#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"

namespace loadstone {

ModelLoader::ModelLoader(const Sources& sources, MemoryBudget& memory,
                         Options options)
    : options_(std::move(options)),
      cache_(options_.cache_capacity),
      scheduler_(memory, options_.max_parses),
      services_{sources, cache_, scheduler_, options_.spill_area,
                options_.on_parsed} {}

absl::StatusOr<Loaded<ResolvedView>> ModelLoader::LoadView(
    const Caller& caller, absl::string_view model, const v1::View& view,
    const Context& context) {
  const absl::Time start = absl::Now();
  Lookup lookup(services_, caller);
  ASSIGN_OR_RETURN(const Source* source, lookup.Resolve(model, context));
  ASSIGN_OR_RETURN(Loaded<ResolvedView> loaded,
                   lookup.View(*source, view, context));
  recent_views_.Add(caller, model, view, loaded, start);
  return loaded;
}

absl::StatusOr<Loaded<ResolvedView>> ModelLoader::LoadViewAgain(
    const Caller& caller, absl::string_view model, const v1::View& view,
    absl::string_view fingerprint, const Context& context) {
  if (auto recent = recent_views_.Find(caller, model, view, fingerprint))
    return *std::move(recent);
  return LoadView(caller, model, view, context);
}

absl::StatusOr<Loaded<Tree>> ModelLoader::LoadTree(const Caller& caller,
                                                   absl::string_view model,
                                                   const v1::View& view,
                                                   const Context& context) {
  Lookup lookup(services_, caller);
  ASSIGN_OR_RETURN(const Source* source, lookup.Resolve(model, context));
  return lookup.TreeOf(*source, view, context);
}

absl::StatusOr<Loaded<std::vector<v1::ConfigEntry>>> ModelLoader::LoadConfig(
    const Caller& caller, absl::string_view model,
    const std::string& top_level_key, const Context& context) {
  Lookup lookup(services_, caller);
  ASSIGN_OR_RETURN(const Source* source, lookup.Resolve(model, context));
  return lookup.Config(*source, top_level_key, context);
}

absl::StatusOr<Loaded<graph::NormalizedModel>> ModelLoader::LoadGraph(
    const Caller& caller, absl::string_view model,
    const v1::GraphOptions& options, const Context& context) {
  Lookup lookup(services_, caller);
  ASSIGN_OR_RETURN(const Source* source, lookup.Resolve(model, context));
  const auto path = lookup.EntryPath(*source, "", context);
  RETURN_IF_ERROR(source->Conceal(path.status()));
  return lookup.Graph(*source, *path, options, context);
}

absl::StatusOr<Loaded<ModelFolder>> ModelLoader::LoadFolder(
    const Caller& caller, absl::string_view model, const v1::View& view,
    uint64_t max_shard_bytes, const Context& context) {
  Lookup lookup(services_, caller);
  ASSIGN_OR_RETURN(const Source* source, lookup.Resolve(model, context));
  FolderOptions options = options_.folders;
  if (max_shard_bytes > 0) options.max_shard_bytes = max_shard_bytes;
  return LoadViewFolder(lookup, *source, view, options, context);
}

absl::StatusOr<std::shared_ptr<const ModelFolder>> ModelLoader::LoadRepository(
    const Caller& caller, const RepositoryQuery& query,
    const Context& context) {
  Lookup lookup(services_, caller);
  return loadstone::LoadRepository(lookup, query, options_.folders, context);
}

}  // namespace loadstone
