#include "core/loader/model_loader.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/onnx/read/reader.h"

namespace loadstone {
namespace {

using Entry = ResultCache::Entry;

// Names a piece of work by its kind, its options and the files that it starts
// at.
std::string RequestDigest(absl::string_view kind, absl::string_view options,
                          absl::Span<const std::string> entry_paths) {
  Sha256 hash;
  hash.UpdateField(kind);
  hash.UpdateField(options);
  for (const std::string& path : entry_paths) hash.UpdateField(path);
  return hash.Hex();
}

uint64_t MemoryBytes(const Checkpoint& checkpoint) {
  constexpr uint64_t kBytesPerTensor = sizeof(NamedTensor) + 384;
  uint64_t bytes = sizeof(Checkpoint);
  for (const NamedTensor& tensor : checkpoint.tensors)
    bytes += kBytesPerTensor + 2 * tensor.name.size();
  for (const auto& [key, value] : checkpoint.metadata)
    bytes += 128 + key.size() + value.size();
  return bytes;
}

template <typename T>
Entry MakeEntry(T value, uint64_t bytes, OpenFiles files) {
  return {std::make_shared<const T>(std::move(value)), bytes, std::move(files)};
}

}  // namespace

// One call's sight of a model, in which each file is opened once. Its methods
// take a context because work that others wait for may outlast the caller's.
class ModelLoader::Lookup {
 public:
  Lookup(ModelLoader& loader, ResolvedModel source)
      : loader_(loader), source_(std::move(source)), folder_(*source_.folder) {}

  absl::StatusOr<Loaded<ResolvedView>> View(const v1::View& view,
                                            const Context& context) {
    ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                     EntryPaths(view, context));
    return Get<ResolvedView>(RequestDigest("view", CanonicalBytes(view), paths),
                             context, [&](const Context& shared) {
                               return ResolveView(paths, view, shared);
                             });
  }

  absl::StatusOr<Loaded<Tree>> TreeOf(const v1::View& view,
                                      const Context& context) {
    ASSIGN_OR_RETURN(const Loaded<ResolvedView> resolved, View(view, context));
    return Get<Tree>(
        RequestDigest("tree", resolved.fingerprint, {}), context,
        [&](const Context&) {
          const std::shared_ptr<const Tree> tree(
              new Tree(*resolved.value),
              [keep = resolved.value](const Tree* tree) { delete tree; });
          return Entry{tree, resolved.value->MemoryBytes(), resolved.files};
        });
  }

  absl::StatusOr<Loaded<std::vector<v1::ConfigEntry>>> Config(
      const std::string& top_level_key, const Context& context) {
    ASSIGN_OR_RETURN(const std::string path, EntryPath("", context));
    return Parse<std::vector<v1::ConfigEntry>>(
        "config", top_level_key, path, context,
        [&](const Folder& folder, const ModelEntry& entry,
            const Context& shared) -> absl::StatusOr<Entry> {
          ASSIGN_OR_RETURN(
              auto entries,
              ReadConfig(folder, entry,
                         {top_level_key, loader_.options_.spill_area}, shared));
          uint64_t bytes = 0;
          for (const v1::ConfigEntry& value : entries)
            bytes += 192 + value.ByteSizeLong();
          return MakeEntry(std::move(entries), bytes, {});
        });
  }

  absl::StatusOr<Loaded<graph::NormalizedModel>> Graph(
      const std::string& path, const v1::GraphOptions& options,
      const Context& context) {
    return Parse<graph::NormalizedModel>(
        "graph", CanonicalBytes(options), path, context,
        [&](const Folder& folder, const ModelEntry& entry,
            const Context& shared) -> absl::StatusOr<Entry> {
          const absl::Time start = absl::Now();
          ASSIGN_OR_RETURN(
              graph::SourceModel source,
              onnx::ReadModel(folder, entry.path, entry.file, shared));
          loader_.options_.on_parsed("onnx", absl::Now() - start);
          ASSIGN_OR_RETURN(
              graph::NormalizedModel model,
              graph::Normalize(std::move(source), options, shared));
          const uint64_t bytes = graph::ApproximateBytes(model);
          return MakeEntry(std::move(model), bytes, {});
        });
  }

  // The file to read for `part` of the model, or for all of it if that is
  // empty.
  absl::StatusOr<std::string> EntryPath(absl::string_view part,
                                        const Context& context) const {
    std::string path = source_.path;
    if (!part.empty()) {
      ASSIGN_OR_RETURN(const std::string relative, NormalizePath(part));
      // A bundle with an entry, like any file, stands for the folder that it is
      // in.
      const bool is_file = !path.empty() && folder_.Open(path, context).ok();
      path = JoinPath(is_file ? ParentPath(path) : path, relative);
    }
    ASSIGN_OR_RETURN(ModelEntry entry, ChooseEntry(folder_, path, context));
    return std::move(entry.path);
  }

 private:
  using Reader = absl::FunctionRef<absl::StatusOr<Entry>(
      const Folder&, const ModelEntry&, const Context&)>;

  template <typename T>
  absl::StatusOr<Loaded<T>> Get(const std::string& request,
                                const Context& context,
                                ResultCache::Compute compute) {
    const auto compute_of_one_version =
        [&](const Context& shared) -> absl::StatusOr<Entry> {
      ASSIGN_OR_RETURN(Entry made, compute(shared));
      if (made.files.size() < 2) return made;
      // A link to their folder may have been switched between two opens.
      ASSIGN_OR_RETURN(const bool current,
                       AreCurrent(made.files, *source_.folder, shared));
      if (current) return made;
      return Error(reason::kModelChanged, Quote(source_.resolved_model),
                   " changed while its files were being opened; try again");
    };
    ASSIGN_OR_RETURN(const auto entry,
                     loader_.cache_.Get(request + source_.folder_id, folder_,
                                        context, compute_of_one_version));
    return Loaded<T>{{Fingerprint(request, entry->files),
                      source_.resolved_model, entry->files},
                     std::static_pointer_cast<const T>(entry->value)};
  }

  // Gets what `read` makes of the file at `path`, noting the files that it
  // opens.
  template <typename T>
  absl::StatusOr<Loaded<T>> Parse(absl::string_view kind,
                                  absl::string_view options,
                                  const std::string& path,
                                  const Context& context, Reader read) {
    return Get<T>(
        RequestDigest(kind, options, {path}), context,
        [&](const Context& shared) -> absl::StatusOr<Entry> {
          ASSIGN_OR_RETURN(const auto permit,
                           loader_.AcquireParsePermit(shared));
          const RecordingFolder recorder(static_cast<const Folder&>(folder_));
          ASSIGN_OR_RETURN(FilePtr file, recorder.Open(path, shared));
          ASSIGN_OR_RETURN(Entry entry,
                           read(recorder, {path, std::move(file)}, shared));
          entry.files = recorder.opened();
          return entry;
        });
  }

  absl::StatusOr<std::vector<std::string>> EntryPaths(
      const v1::View& view, const Context& context) const {
    RETURN_IF_ERROR(context.limits().files.Check(view.parts_size(),
                                                 "the view's count of parts"));
    if (view.has_graph() && !view.top_level_key().empty()) {
      return Error(reason::kInvalidRequest,
                   "a graph has no top-level keys; set only one of "
                   "top_level_key and graph");
    }
    std::vector<std::string> paths(std::max(view.parts_size(), 1));
    for (int i = 0; i < paths.size(); ++i) {
      ASSIGN_OR_RETURN(
          paths[i],
          EntryPath(view.parts().empty() ? "" : view.parts(i).file(), context));
    }
    return paths;
  }

  // What `view` starts from in the file at `path`.
  absl::StatusOr<Loaded<Checkpoint>> Tensors(const std::string& path,
                                             const v1::View& view,
                                             const Context& context) {
    if (view.has_graph()) {
      ASSIGN_OR_RETURN(const auto model, Graph(path, view.graph(), context));
      return Loaded<Checkpoint>{model, std::make_shared<const Checkpoint>(
                                           graph::GraphWeights(*model.value))};
    }
    return Parse<Checkpoint>(
        "checkpoint", view.top_level_key(), path, context,
        [&](const Folder& folder, const ModelEntry& entry,
            const Context& shared) -> absl::StatusOr<Entry> {
          const absl::Time start = absl::Now();
          const ReadOptions options = {view.top_level_key(),
                                       loader_.options_.spill_area};
          ASSIGN_OR_RETURN(Checkpoint checkpoint,
                           ReadCheckpoint(folder, entry, options, shared));
          loader_.options_.on_parsed(checkpoint.format, absl::Now() - start);
          PutInViewOrder(checkpoint.tensors);
          const uint64_t bytes = MemoryBytes(checkpoint);
          return MakeEntry(std::move(checkpoint), bytes, {});
        });
  }

  absl::StatusOr<Entry> ResolveView(const std::vector<std::string>& paths,
                                    const v1::View& view,
                                    const Context& context) {
    std::vector<std::shared_ptr<const Checkpoint>> checkpoints;
    std::vector<ViewPart> parts;
    OpenFiles files;
    uint64_t tensor_count = 0;
    for (int i = 0; i < paths.size(); ++i) {
      ASSIGN_OR_RETURN(Loaded<Checkpoint> loaded,
                       Tensors(paths[i], view, context));
      tensor_count += loaded.value->tensors.size();
      RETURN_IF_ERROR(context.limits().tensors.Check(
          tensor_count, "the parts' count of tensors"));
      parts.push_back({view.parts().empty() ? "" : view.parts(i).prefix(),
                       loaded.value.get()});
      checkpoints.push_back(std::move(loaded.value));
      files.merge(loaded.files);
    }
    ASSIGN_OR_RETURN(const auto permit, loader_.AcquireParsePermit(context));
    const bool as_stored =
        view.steps().empty() && view.parts().empty() && !view.has_graph();
    ASSIGN_OR_RETURN(ResolvedView resolved,
                     as_stored ? ViewAsStored(checkpoints[0], context)
                               : ApplyView(parts, view, context));
    const uint64_t bytes = resolved.MemoryBytes();
    return MakeEntry(std::move(resolved), bytes, std::move(files));
  }

  ModelLoader& loader_;
  const ResolvedModel source_;
  const RecordingFolder folder_;
};

ModelLoader::ModelLoader(const Sources& sources, Options options)
    : sources_(sources),
      options_(std::move(options)),
      cache_(options_.cache_capacity),
      free_turns_(options_.max_parses) {}

absl::StatusOr<Loaded<ResolvedView>> ModelLoader::LoadView(
    absl::string_view model, const v1::View& view, const Context& context) {
  ASSIGN_OR_RETURN(ResolvedModel source, sources_.Resolve(model, context));
  return Lookup(*this, std::move(source)).View(view, context);
}

absl::StatusOr<Loaded<Tree>> ModelLoader::LoadTree(absl::string_view model,
                                                   const v1::View& view,
                                                   const Context& context) {
  ASSIGN_OR_RETURN(ResolvedModel source, sources_.Resolve(model, context));
  return Lookup(*this, std::move(source)).TreeOf(view, context);
}

absl::StatusOr<Loaded<std::vector<v1::ConfigEntry>>> ModelLoader::LoadConfig(
    absl::string_view model, const std::string& top_level_key,
    const Context& context) {
  ASSIGN_OR_RETURN(ResolvedModel source, sources_.Resolve(model, context));
  return Lookup(*this, std::move(source)).Config(top_level_key, context);
}

absl::StatusOr<Loaded<graph::NormalizedModel>> ModelLoader::LoadGraph(
    absl::string_view model, const v1::GraphOptions& options,
    const Context& context) {
  ASSIGN_OR_RETURN(ResolvedModel source, sources_.Resolve(model, context));
  Lookup lookup(*this, std::move(source));
  ASSIGN_OR_RETURN(const std::string path, lookup.EntryPath("", context));
  return lookup.Graph(path, options, context);
}

absl::StatusOr<std::shared_ptr<void>> ModelLoader::AcquireParsePermit(
    const Context& context) {
  const auto free = [this] { return free_turns_ > 0; };
  while (true) {
    RETURN_IF_ERROR(context.Check());
    const absl::MutexLock lock(&mutex_);
    if (!mutex_.AwaitWithTimeout(absl::Condition(&free), kPollInterval))
      continue;
    --free_turns_;
    break;
  }
  return std::shared_ptr<void>(nullptr, [this](void*) {
    const absl::MutexLock lock(&mutex_);
    ++free_turns_;
  });
}

}  // namespace loadstone
