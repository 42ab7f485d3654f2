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
#include "core/loader/provenance.h"
#include "core/loader/source_set.h"
#include "core/memory/work_scheduler.h"
#include "core/view/tree.h"
#include "core/view/view.h"

namespace loadstone {

struct AdapterFiles;

// Told the format and the time of each parse.
using ParseObserver = std::function<void(const std::string&, absl::Duration)>;

// About what a writer takes for each tensor while it lays out a file.
inline constexpr uint64_t kOutputBytesPerTensor = 384;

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
    WorkScheduler& scheduler;
    const std::shared_ptr<SpillArea>& spill_area;
    const ParseObserver& on_parsed;
  };

  Lookup(const Services& services, const Caller& caller)
      : services_(services),
        owner_(caller.name),
        sources_(services.sources, caller) {}

  // As SourceSet::Add(). Resolve every model that a result needs before asking
  // for the result, or else the cache will not give it.
  absl::StatusOr<const Source*> Resolve(absl::string_view model,
                                        const Context& context) {
    return sources_.Add(model, context);
  }

  // As SourceSet::AddAdapters(). View() does this by itself.
  absl::StatusOr<AdapterSources> ResolveAdapters(const v1::View& view,
                                                 const Context& context) {
    return sources_.AddAdapters(view, context);
  }
  // The tensors and the config of a model that is to be merged.
  absl::StatusOr<Loaded<AdapterFiles>> Adapter(const Source& source,
                                               const Context& context);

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

  // Runs `compute`, which must load nothing, under the scheduler, and charges
  // its entry for the memory that it holds. `input_bytes` are the charges of
  // the results that it reads. With `holds_inputs` the entry keeps those alive,
  // and otherwise it is charged for what it may share with them.
  absl::StatusOr<ResultCache::Entry> Schedule(uint64_t input_bytes,
                                              bool holds_inputs,
                                              const Context& context,
                                              ResultCache::Compute compute);

  // What `make` gives for `input`, such as the files of an export. Calls that
  // ask for the same `request` while one of them holds it share one copy.
  // `make` must load nothing.
  template <typename T, typename Input>
  absl::StatusOr<std::shared_ptr<const T>> Derive(
      const Loaded<Input>& input, absl::string_view request,
      const Context& context,
      absl::FunctionRef<absl::StatusOr<T>(const Context&)> make) {
    using Entry = ResultCache::Entry;
    const auto make_entry =
        [&](const Context& metered) -> absl::StatusOr<Entry> {
      ASSIGN_OR_RETURN(T made, make(metered));
      const std::shared_ptr<const T> value(
          new T(std::move(made)),
          [keep = input.value](const T* owned) { delete owned; });
      return Entry{.value = value, .keep = false};
    };
    ASSIGN_OR_RETURN(const auto entry,
                     GetDerived(input.value.get(), input.charged_bytes, request,
                                context, make_entry));
    return ValueOf<T>(entry);
  }

  // The file to read for `part` of the model, or for all of it if that is
  // empty.
  absl::StatusOr<std::string> EntryPath(const Source& source,
                                        absl::string_view part,
                                        const Context& context);
  // The same choice in full, among the files of `variant` if that is set.
  absl::StatusOr<ModelEntry> ChoosePart(const Source& source,
                                        absl::string_view part,
                                        absl::string_view variant,
                                        const Context& context);

  // The result of type T that `request`, a RequestDigest(), names in `source`.
  // `compute` makes it if the cache has none, and must list in its entry the
  // files of every source that it read. A request that may draw on further
  // sources gives the SourceIds() of its inputs.
  template <typename T>
  absl::StatusOr<Loaded<T>> Get(const Source& source,
                                const std::string& request,
                                const Context& context,
                                ResultCache::Compute compute,
                                const std::string& source_ids = "") {
    ASSIGN_OR_RETURN(const auto entry,
                     GetEntry(source, request + source_ids, context, compute));
    return Loaded<T>{{Fingerprint(request, entry->files),
                      source.model.resolved_model, entry->files},
                     ValueOf<T>(entry),
                     entry->charge.bytes() + entry->input_bytes};
  }

 private:
  using Reader = absl::FunctionRef<absl::StatusOr<ResultCache::Entry>(
      const Folder&, const ModelEntry&, const Context&)>;

  // Keeps the whole entry alive, so that it stays charged and can be found.
  template <typename T>
  static std::shared_ptr<const T> ValueOf(
      const std::shared_ptr<const ResultCache::Entry>& entry) {
    return {entry, static_cast<const T*>(entry->value.get())};
  }

  absl::StatusOr<std::shared_ptr<const ResultCache::Entry>> GetDerived(
      const void* input, uint64_t input_bytes, absl::string_view request,
      const Context& context, ResultCache::Compute compute);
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
      const Source& source, const std::vector<ModelEntry>& entries,
      const v1::View& view, const Loaded<MergeInputs>& merged,
      const Context& context);
  // View() of a source that is not published, with adapters that are resolved.
  absl::StatusOr<Loaded<ResolvedView>> ViewOfFiles(
      const Source& source, const v1::View& view,
      const AdapterSources& adapters, const Context& context);
  // All of it is empty if the view merges nothing.
  absl::StatusOr<Loaded<MergeInputs>> MergeInputsOf(
      const Source& source, const v1::View& view,
      const AdapterSources& adapters, const Context& context);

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
  // `is_untied` is as in MergeInputs.
  absl::StatusOr<Loaded<ResolvedView>> ViewOnTop(
      const Source& source, const Loaded<ResolvedView>& base, bool is_untied,
      const v1::View& view, const AdapterSources& adapters,
      const Context& context);

  const Services services_;
  const std::string owner_;
  SourceSet sources_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_LOOKUP_H_
