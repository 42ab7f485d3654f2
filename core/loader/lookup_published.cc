// The methods of Lookup that read a published name. Each hands the source, as
// the model that it is, back to the method that called it.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/loader/lookup.h"
#include "core/loader/published_view.h"
#include "core/view/lora/merge_inputs.h"
#include "core/view/lora/ties.h"

namespace loadstone {
namespace {

Source Unpublished(const Source& source) {
  return {source.model, source.folder};
}

absl::StatusOr<ViewStack> StackOf(const Source& source,
                                  const v1::View& reader) {
  ViewStack stack = source.published->views;
  RETURN_IF_ERROR(
      ApplyReaderChoices(reader, source.model.resolved_model, stack));
  return stack;
}

}  // namespace

absl::StatusOr<Loaded<ResolvedView>> Lookup::ViewOnTop(
    const Source& source, const Loaded<ResolvedView>& base, bool is_untied,
    const v1::View& view, const AdapterSources& adapters,
    const Context& context) {
  RETURN_IF_ERROR(source.Conceal(base.value->CheckFits()));
  RETURN_IF_ERROR(source.Conceal(base.value->CheckAnyListed()));
  ASSIGN_OR_RETURN(const Loaded<MergeInputs> merged,
                   MergeInputsOf(source, view, adapters, context));
  OpenFiles files = base.files;
  files.insert(merged.files.begin(), merged.files.end());
  const auto compute =
      [&](const Context& shared) -> absl::StatusOr<ResultCache::Entry> {
    // The copy shares the recipes, which are about half of the original.
    RETURN_IF_ERROR(ExpectMemory(base.charged_bytes / 2, shared));
    const auto plain = WithoutHistory(*base.value);
    MergeInputs inputs = merged.value ? *merged.value : MergeInputs();
    inputs.is_untied = is_untied;
    ASSIGN_OR_RETURN(ResolvedView resolved,
                     view.steps().empty()
                         ? ViewAsStored(plain, shared)
                         : ApplyView({ViewPart{.checkpoint = plain.get()}},
                                     view, shared, &inputs));
    const uint64_t bytes = resolved.MemoryBytes() + base.value->StepBytes();
    return ResultCache::Entry{
        std::make_shared<const ResolvedView>(std::move(resolved)), bytes,
        files};
  };
  return Get<ResolvedView>(
      source,
      RequestDigest("on top", CanonicalDigest(view),
                    {base.fingerprint + merged.fingerprint}),
      context,
      [&](const Context& shared) {
        return Schedule(base.charged_bytes + merged.charged_bytes,
                        /*holds_inputs=*/false, shared, compute);
      },
      SourceIds(files));
}

absl::StatusOr<Loaded<ResolvedView>> Lookup::PublishedView(
    const Source& source, const v1::View& view, const Context& context) {
  ASSIGN_OR_RETURN(const ViewStack stack, StackOf(source, view));
  ASSIGN_OR_RETURN(const AdapterSources own, ResolveAdapters(view, context));
  const std::vector<AdapterSources>& adapters = source.published->adapters;
  auto below =
      ViewOfFiles(Unpublished(source), stack.front(), adapters[0], context);
  // Each view drops the history of those below, so what they untied is noted.
  bool is_untied = false;
  for (size_t i = 0; below.ok(); ++i) {
    is_untied |= !adapters[i].empty() &&
                 view::lora::WasUntiedByMerge(below->value->tensors());
    if (i + 1 == stack.size()) break;
    below = ViewOnTop(source, *below, is_untied, stack[i + 1], adapters[i + 1],
                      context);
  }
  RETURN_IF_ERROR(source.Conceal(below.status()));
  // The errors of the reader's steps need no concealing. This runs even if
  // there are none, to drop the history of the views below.
  return ViewOnTop(source, *below, is_untied, view, own, context);
}

absl::StatusOr<Loaded<std::vector<v1::ConfigEntry>>> Lookup::PublishedConfig(
    const Source& source, const std::string& top_level_key,
    const Context& context) {
  v1::View reader;
  reader.set_top_level_key(top_level_key);
  ASSIGN_OR_RETURN(const ViewStack stack, StackOf(source, reader));
  if (ShowsWholeKey(stack)) {
    auto config =
        Config(Unpublished(source), stack.front().top_level_key(), context);
    RETURN_IF_ERROR(source.Conceal(config.status()));
    return config;
  }
  // Steps give tensors alone, so what was published has no other values.
  ASSIGN_OR_RETURN(const auto view, PublishedView(source, reader, context));
  auto entries = std::make_shared<std::vector<v1::ConfigEntry>>(1);
  entries->front().mutable_map_value();
  return Loaded<std::vector<v1::ConfigEntry>>{view, std::move(entries)};
}

absl::StatusOr<Loaded<graph::NormalizedModel>> Lookup::PublishedGraph(
    const Source& source, const std::string& path,
    const v1::GraphOptions& options, const Context& context) {
  if (!ShowsWholeFile(source.published->views)) {
    return Error(reason::kInvalidRequest, Quote(source.model.resolved_model),
                 " was published as a view of tensors, which has no graph; "
                 "publish the ONNX model with graph options alone");
  }
  v1::View reader;
  *reader.mutable_graph() = options;
  ASSIGN_OR_RETURN(const ViewStack stack, StackOf(source, reader));
  auto model = Graph(Unpublished(source), path, stack.front().graph(), context);
  RETURN_IF_ERROR(source.Conceal(model.status()));
  return model;
}

}  // namespace loadstone
