#ifndef LOADSTONE_CORE_LOADER_LOOKUP_H_
#define LOADSTONE_CORE_LOADER_LOOKUP_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/status.h"
#include "core/cache/result_cache.h"
#include "core/formats/reader.h"
#include "core/graph/passes/normalize.h"
#include "core/loader/parse_permits.h"
#include "core/loader/provenance.h"
#include "core/loader/source_set.h"
#include "core/view/tree.h"
#include "core/view/view.h"

namespace loadstone {

// Told the format and the time of each parse.
using ParseObserver = std::function<void(const std::string&, absl::Duration)>;

// The work of one call: it resolves the call's models and derives results from
// them through the cache. Each method takes a context, because work that other
// calls wait for runs under a context that may outlast this caller's. Not
// thread-safe.
class Lookup {
 public:
  // What all calls share. Each must outlive the lookup.
  struct Services {
    const Sources& sources;
    ResultCache& cache;
    ParsePermits& permits;
    const std::shared_ptr<SpillArea>& spill_area;
    const ParseObserver& on_parsed;
  };

  Lookup(const Services& services, const Caller& caller)
      : services_(services), sources_(services.sources, caller) {}

  // As SourceSet::Add(). Resolve every model that a result needs before asking
  // for the result, or else the cache will not give it.
  absl::StatusOr<const Source*> Resolve(absl::string_view model,
                                        const Context& context) {
    return sources_.Add(model, context);
  }

  absl::StatusOr<Loaded<ResolvedView>> View(const Source& source,
                                            const v1::View& view,
                                            const Context& context);
  absl::StatusOr<Loaded<Tree>> TreeOf(const Source& source,
                                      const v1::View& view,
                                      const Context& context);
  absl::StatusOr<Loaded<std::vector<v1::ConfigEntry>>> Config(
      const Source& source, const std::string& top_level_key,
      const Context& context);
  absl::StatusOr<Loaded<graph::NormalizedModel>> Graph(
      const Source& source, const std::string& path,
      const v1::GraphOptions& options, const Context& context);

  absl::StatusOr<ParsePermits::Permit> AcquireParsePermit(
      const Context& context) {
    return services_.permits.Acquire(context);
  }

  // The file to read for `part` of the model, or for all of it if that is
  // empty.
  static absl::StatusOr<std::string> EntryPath(const Source& source,
                                               absl::string_view part,
                                               const Context& context);

  // The result of type T that `request`, a RequestDigest(), names in `source`.
  // `compute` makes it if the cache has none, and must list in its entry the
  // files of every source that it read. A request that draws on further sources
  // must tell them apart by their `folder_id`.
  template <typename T>
  absl::StatusOr<Loaded<T>> Get(const Source& source,
                                const std::string& request,
                                const Context& context,
                                ResultCache::Compute compute) {
    ASSIGN_OR_RETURN(const auto entry,
                     GetEntry(source, request, context, compute));
    return Loaded<T>{{Fingerprint(request, entry->files),
                      source.model.resolved_model, entry->files},
                     std::static_pointer_cast<const T>(entry->value)};
  }

 private:
  using Reader = absl::FunctionRef<absl::StatusOr<ResultCache::Entry>(
      const Folder&, const ModelEntry&, const Context&)>;

  absl::StatusOr<std::shared_ptr<const ResultCache::Entry>> GetEntry(
      const Source& source, const std::string& request, const Context& context,
      ResultCache::Compute compute);
  // Gets what `read` makes of the file at `path`, noting the files that it
  // opens.
  template <typename T>
  absl::StatusOr<Loaded<T>> Parse(const Source& source, absl::string_view kind,
                                  absl::string_view options,
                                  const std::string& path,
                                  const Context& context, Reader read);
  // What `view` starts from in the file at `path`.
  absl::StatusOr<Loaded<Checkpoint>> Tensors(const Source& source,
                                             const std::string& path,
                                             const v1::View& view,
                                             const Context& context);
  absl::StatusOr<ResultCache::Entry> ResolveView(
      const Source& source, const std::vector<std::string>& paths,
      const v1::View& view, const Context& context);

  // View(), Config() and Graph() of a published name.
  absl::StatusOr<Loaded<ResolvedView>> PublishedView(const Source& source,
                                                     const v1::View& view,
                                                     const Context& context);
  absl::StatusOr<Loaded<std::vector<v1::ConfigEntry>>> PublishedConfig(
      const Source& source, const std::string& top_level_key,
      const Context& context);
  absl::StatusOr<Loaded<graph::NormalizedModel>> PublishedGraph(
      const Source& source, const std::string& path,
      const v1::GraphOptions& options, const Context& context);
  // The steps of `view`, run on the tensors of `base` as if they were stored.
  absl::StatusOr<Loaded<ResolvedView>> ViewOnTop(
      const Source& source, const Loaded<ResolvedView>& base,
      const v1::View& view, const Context& context);

  const Services services_;
  SourceSet sources_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_LOOKUP_H_
