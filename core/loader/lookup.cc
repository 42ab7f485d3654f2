#include "core/loader/lookup.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/bind_front.h"
#include "absl/time/clock.h"
#include "core/base/heap_meter.h"
#include "core/base/text.h"
#include "core/formats/common/file_names.h"
#include "core/formats/onnx/read/reader.h"
#include "core/formats/quantized/config.h"
#include "core/formats/quantized/recognize.h"
#include "core/formats/unread_adapter.h"

namespace loadstone {
namespace {

using Entry = ResultCache::Entry;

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

// The file to read for each of the view's parts.
absl::StatusOr<std::vector<ModelEntry>> ChooseParts(Lookup& lookup,
                                                    const Source& source,
                                                    const v1::View& view,
                                                    const Context& context) {
  RETURN_IF_ERROR(context.limits().files.Check(view.parts_size(),
                                               "the view's count of parts"));
  if (view.has_graph() && !view.top_level_key().empty()) {
    return Error(reason::kInvalidRequest,
                 "a graph has no top-level keys; set only one of "
                 "top_level_key and graph");
  }
  std::vector<ModelEntry> entries(std::max(view.parts_size(), 1));
  for (int i = 0; i < entries.size(); ++i) {
    ASSIGN_OR_RETURN(
        entries[i],
        lookup.ChoosePart(source,
                          view.parts().empty() ? "" : view.parts(i).file(),
                          view.variant(), context));
  }
  return entries;
}

// Whether `merged` has the adapter that lies in the folder of `entry`.
bool HasAdapterBeside(const OpenFiles& merged, const Source& source,
                      const ModelEntry& entry) {
  return absl::c_any_of(merged, [&](const auto& file) {
    const FileKey& key = file.first;
    const auto name = ParseConventionalName(BaseName(key.path));
    return name.has_value() && name->is_adapter &&
           key.source == source.model.folder_id &&
           ParentPath(key.path) == ParentPath(entry.path);
  });
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Entry>> Lookup::GetEntry(
    const Source& source, const std::string& request, const Context& context,
    ResultCache::Compute compute) {
  const auto compute_of_one_version =
      [&](const Context& shared) -> absl::StatusOr<Entry> {
    ASSIGN_OR_RETURN(Entry made, compute(shared));
    if (made.files.size() < 2) return made;
    // A link to their folder may have been switched between two opens.
    ASSIGN_OR_RETURN(
        const bool current,
        AreCurrent(made.files, absl::bind_front(&SourceSet::Reopen, &sources_),
                   shared));
    if (current) return made;
    return Error(reason::kModelChanged, Quote(source.model.resolved_model),
                 " changed while its files were being opened; try again");
  };
  return services_.cache.Get(request + source.model.folder_id,
                             absl::bind_front(&SourceSet::Open, &sources_),
                             context, compute_of_one_version);
}

absl::StatusOr<Entry> Lookup::Schedule(uint64_t input_bytes, bool holds_inputs,
                                       const Context& context,
                                       ResultCache::Compute compute) {
  Entry entry;
  ASSIGN_OR_RETURN(
      MemoryCharge charge,
      services_.scheduler.Run(owner_, input_bytes, context,
                              [&](const Context& metered) -> absl::Status {
                                // Any pass over the inputs makes tables that
                                // grow with them.
                                RETURN_IF_ERROR(
                                    ExpectMemory(input_bytes / 8, metered));
                                ASSIGN_OR_RETURN(Entry made, compute(metered));
                                RETURN_IF_ERROR(metered.Check());
                                entry = std::move(made);
                                return absl::OkStatus();
                              }));
  entry.bytes = std::max(entry.bytes, charge.bytes());
  if (holds_inputs) {
    entry.input_bytes = input_bytes;
  } else {
    charge.Set(entry.bytes, MemoryUse::kHeld);
  }
  entry.charge = std::move(charge);
  return entry;
}

absl::StatusOr<std::shared_ptr<const Entry>> Lookup::GetDerived(
    const void* input, uint64_t input_bytes, absl::string_view request,
    const Context& context, ResultCache::Compute compute) {
  // The entry keeps `input` alive, so no other can come to have its address. It
  // lists no files, since the caller has checked those of `input`.
  return services_.cache.Get(
      absl::StrCat("derived ", reinterpret_cast<uintptr_t>(input), " ",
                   request),
      absl::bind_front(&SourceSet::Open, &sources_), context,
      [&](const Context& shared) {
        return Schedule(input_bytes, /*holds_inputs=*/true, shared, compute);
      });
}

template <typename T>
absl::StatusOr<Loaded<T>> Lookup::Parse(const Source& source,
                                        absl::string_view kind,
                                        absl::string_view options,
                                        const std::string& path,
                                        const Context& context, Reader read) {
  const auto parse = [&](const Context& shared) -> absl::StatusOr<Entry> {
    const RecordingFolder recorder(*source.folder, source.model.folder_id);
    ASSIGN_OR_RETURN(const ModelEntry chosen,
                     ChooseEntry(recorder, path, shared));
    ASSIGN_OR_RETURN(Entry entry, read(recorder, chosen, shared));
    entry.files = recorder.opened();
    // A config that is copied in after the weights changes what they mean.
    for (const FileKey& key : recorder.missed()) {
      if (quantized::IsQuantizationConfigName(BaseName(key.path)))
        entry.files.try_emplace(key, AbsentFile());
    }
    return entry;
  };
  return Get<T>(source, RequestDigest(kind, options, {path}), context,
                [&](const Context& shared) {
                  return Schedule(0, /*holds_inputs=*/false, shared, parse);
                });
}

absl::StatusOr<Loaded<ResolvedView>> Lookup::View(const Source& source,
                                                  const v1::View& view,
                                                  const Context& context) {
  if (source.published) return PublishedView(source, view, context);
  ASSIGN_OR_RETURN(const AdapterSources adapters,
                   ResolveAdapters(view, context));
  return ViewOfFiles(source, view, adapters, context);
}

absl::StatusOr<Loaded<ResolvedView>> Lookup::ViewOfFiles(
    const Source& source, const v1::View& view, const AdapterSources& adapters,
    const Context& context) {
  ASSIGN_OR_RETURN(std::vector<ModelEntry> entries,
                   ChooseParts(*this, source, view, context));
  ASSIGN_OR_RETURN(const Loaded<MergeInputs> merged,
                   MergeInputsOf(source, view, adapters, context));
  // The warnings depend on files that are never opened.
  std::vector<std::string> choices;
  for (ModelEntry& entry : entries) {
    if (!entry.warnings.empty() &&
        HasAdapterBeside(merged.files, source, entry))
      std::erase_if(entry.warnings, IsUnreadAdapterWarning);
    choices.push_back(entry.path);
    choices.insert(choices.end(), entry.warnings.begin(), entry.warnings.end());
  }
  if (merged.value != nullptr) choices.push_back(merged.fingerprint);
  return Get<ResolvedView>(
      source, RequestDigest("view", CanonicalDigest(view), choices), context,
      [&](const Context& shared) {
        return ResolveView(source, entries, view, merged, shared);
      },
      SourceIds(merged.files));
}

absl::StatusOr<Loaded<Tree>> Lookup::TreeOf(const Source& source,
                                            const v1::View& view,
                                            const Context& context) {
  ASSIGN_OR_RETURN(const Loaded<ResolvedView> resolved,
                   View(source, view, context));
  const auto make = [&](const Context&) {
    const std::shared_ptr<const Tree> tree(
        new Tree(*resolved.value),
        [keep = resolved.value](const Tree* tree) { delete tree; });
    return Entry{tree, resolved.value->MemoryBytes(), resolved.files};
  };
  return Get<Tree>(
      source, RequestDigest("tree", resolved.fingerprint, {}), context,
      [&](const Context& shared) {
        return Schedule(resolved.charged_bytes,
                        /*holds_inputs=*/true, shared, make);
      },
      SourceIds(resolved.files));
}

absl::StatusOr<Loaded<std::vector<v1::ConfigEntry>>> Lookup::Config(
    const Source& source, const std::string& top_level_key,
    const Context& context) {
  if (source.published) return PublishedConfig(source, top_level_key, context);
  ASSIGN_OR_RETURN(const std::string path, EntryPath(source, "", context));
  return Parse<std::vector<v1::ConfigEntry>>(
      source, "config", top_level_key, path, context,
      [&](const Folder& folder, const ModelEntry& entry,
          const Context& shared) -> absl::StatusOr<Entry> {
        ASSIGN_OR_RETURN(
            auto entries,
            ReadConfig(folder, entry, {top_level_key, services_.spill_area},
                       shared));
        uint64_t bytes = 0;
        for (const v1::ConfigEntry& value : entries)
          bytes += 192 + value.ByteSizeLong();
        return MakeEntry(std::move(entries), bytes, {});
      });
}

absl::StatusOr<Loaded<graph::NormalizedModel>> Lookup::Graph(
    const Source& source, const std::string& path,
    const v1::GraphOptions& options, const Context& context) {
  if (source.published) return PublishedGraph(source, path, options, context);
  return Parse<graph::NormalizedModel>(
      source, "graph", CanonicalDigest(options), path, context,
      [&](const Folder& folder, const ModelEntry& entry,
          const Context& shared) -> absl::StatusOr<Entry> {
        const absl::Time start = absl::Now();
        ASSIGN_OR_RETURN(
            graph::SourceModel stored,
            onnx::ReadModel(folder, entry.path, entry.file, shared));
        services_.on_parsed("onnx", absl::Now() - start);
        ASSIGN_OR_RETURN(graph::NormalizedModel model,
                         graph::Normalize(std::move(stored), options, shared));
        const uint64_t bytes = graph::ApproximateBytes(model);
        return MakeEntry(std::move(model), bytes, {});
      });
}

absl::StatusOr<std::string> Lookup::EntryPath(const Source& source,
                                              absl::string_view part,
                                              const Context& context) {
  ASSIGN_OR_RETURN(ModelEntry entry, ChoosePart(source, part, "", context));
  return std::move(entry.path);
}

absl::StatusOr<ModelEntry> Lookup::ChoosePart(const Source& source,
                                              absl::string_view part,
                                              absl::string_view variant,
                                              const Context& context) {
  std::string path = source.model.path;
  if (!part.empty()) {
    ASSIGN_OR_RETURN(const std::string relative, NormalizePath(part));
    // A bundle with an entry, like any file, stands for the folder that it is
    // in.
    const bool is_file =
        !path.empty() && source.folder->Open(path, context).ok();
    path = JoinPath(is_file ? ParentPath(path) : path, relative);
  }
  // Choosing among a folder's files may read a shard index, of any size.
  ModelEntry chosen;
  const auto choose = [&](const Context& metered) -> absl::Status {
    ASSIGN_OR_RETURN(chosen,
                     ChooseEntry(*source.folder, path, metered, variant));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(services_.scheduler.Run(owner_, 0, context, choose).status());
  return chosen;
}

absl::StatusOr<Loaded<Checkpoint>> Lookup::Tensors(const Source& source,
                                                   const std::string& path,
                                                   const v1::View& view,
                                                   const Context& context) {
  if (view.has_graph()) {
    ASSIGN_OR_RETURN(const auto model,
                     Graph(source, path, view.graph(), context));
    ASSIGN_OR_RETURN(
        auto weights,
        Derive<Checkpoint>(
            model, "weights", context,
            [&](const Context& metered) -> absl::StatusOr<Checkpoint> {
              Checkpoint made = graph::GraphWeights(*model.value);
              RETURN_IF_ERROR(
                  quantized::RecognizeEncodings(made, nullptr, "", metered));
              return made;
            }));
    return Loaded<Checkpoint>{model, std::move(weights), model.charged_bytes};
  }
  v1::View start;
  start.set_top_level_key(view.top_level_key());
  start.set_numpy_arrays(view.numpy_arrays());
  start.set_variant(view.variant());
  return Parse<Checkpoint>(
      source, "checkpoint", CanonicalBytes(start), path, context,
      [&](const Folder& folder, const ModelEntry& entry,
          const Context& shared) -> absl::StatusOr<Entry> {
        const absl::Time start = absl::Now();
        const ReadOptions options = {view.top_level_key(), services_.spill_area,
                                     view.numpy_arrays(), view.variant()};
        ASSIGN_OR_RETURN(Checkpoint checkpoint,
                         ReadCheckpoint(folder, entry, options, shared));
        services_.on_parsed(checkpoint.format, absl::Now() - start);
        PutInViewOrder(checkpoint.tensors);
        const uint64_t bytes = MemoryBytes(checkpoint);
        return MakeEntry(std::move(checkpoint), bytes, {});
      });
}

absl::StatusOr<Entry> Lookup::ResolveView(
    const Source& source, const std::vector<ModelEntry>& entries,
    const v1::View& view, const Loaded<MergeInputs>& merged,
    const Context& context) {
  std::vector<std::shared_ptr<const Checkpoint>> checkpoints;
  std::vector<ViewPart> parts;
  OpenFiles files = merged.files;
  uint64_t tensor_count = 0;
  uint64_t input_bytes = merged.charged_bytes;
  absl::flat_hash_set<std::string> inputs;
  for (int i = 0; i < entries.size(); ++i) {
    ASSIGN_OR_RETURN(Loaded<Checkpoint> loaded,
                     Tensors(source, entries[i].path, view, context));
    if (inputs.insert(loaded.fingerprint).second)
      input_bytes += loaded.charged_bytes;
    tensor_count += loaded.value->tensors.size();
    RETURN_IF_ERROR(context.limits().tensors.Check(
        tensor_count, "the parts' count of tensors"));
    parts.push_back({view.parts().empty() ? "" : view.parts(i).prefix(),
                     loaded.value.get(), entries[i].warnings});
    checkpoints.push_back(std::move(loaded.value));
    files.merge(loaded.files);
  }
  const bool as_stored = view.steps().empty() && view.parts().empty() &&
                         !view.has_graph() && entries[0].warnings.empty();
  return Schedule(
      input_bytes, /*holds_inputs=*/as_stored, context,
      [&](const Context& metered) -> absl::StatusOr<Entry> {
        ASSIGN_OR_RETURN(
            ResolvedView resolved,
            as_stored ? ViewAsStored(checkpoints[0], metered)
                      : ApplyView(parts, view, metered, merged.value.get()));
        const uint64_t bytes = resolved.MemoryBytes();
        return MakeEntry(std::move(resolved), bytes, files);
      });
}

}  // namespace loadstone
