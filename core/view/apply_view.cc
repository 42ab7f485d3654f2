#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/steps/steps.h"
#include "core/view/view.h"
#include "core/view/workspace.h"

namespace loadstone {
namespace {

// All but the tensors of the parts, as one checkpoint.
Checkpoint MergeDescriptions(absl::Span<const ViewPart> parts) {
  Checkpoint merged;
  absl::flat_hash_set<const Checkpoint*> seen;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Checkpoint& part = *parts[i].checkpoint;
    // A view may name one file thousands of times.
    if (!seen.insert(&part).second) continue;
    merged.format =
        i == 0 || merged.format == part.format ? part.format : "mixed";
    const std::string label =
        parts.size() > 1 ? absl::StrCat("part ", i + 1, ": ") : "";
    for (const std::string& warning : part.warnings) {
      merged.warnings.push_back(label + warning);
    }
    for (const std::string& warning : parts[i].choice_warnings) {
      merged.warnings.push_back(label + warning);
      if (part.tensors.empty()) merged.why_none_listed = label + warning;
    }
    if (part.tensors.empty() && !part.why_none_listed.empty()) {
      merged.why_none_listed = label + part.why_none_listed;
    }
    std::vector<std::string> disputed;
    for (const auto& [key, value] : part.metadata) {
      if (merged.metadata.try_emplace(key, value).first->second != value) {
        disputed.push_back(key);
      }
    }
    if (!disputed.empty()) {
      merged.warnings.push_back(
          absl::StrCat(label, "its metadata differs for ", QuoteSome(disputed),
                       "; an earlier part's values are kept"));
    }
  }
  return merged;
}

NamedTensor Finish(view::Entry entry) {
  NamedTensor result{.name = std::move(entry.name),
                     .tensor = std::move(entry.tensor),
                     .unsupported_reason = std::move(entry.unsupported_reason),
                     .parameter_id = entry.parameter_id,
                     .encoding = std::move(entry.encoding)};
  for (const NamedTensor* origin : entry.lineage.origins) {
    result.source_names.insert(result.source_names.end(),
                               origin->source_names.begin(),
                               origin->source_names.end());
  }
  return result;
}

}  // namespace

absl::StatusOr<ResolvedView> ApplyView(const Checkpoint& checkpoint,
                                       const v1::View& view,
                                       const Context& context) {
  return ApplyView({ViewPart{.checkpoint = &checkpoint}}, view, context);
}

absl::StatusOr<ResolvedView> ApplyView(absl::Span<const ViewPart> parts,
                                       const v1::View& view,
                                       const Context& context,
                                       const MergeInputs* merge_inputs) {
  RETURN_IF_ERROR(
      context.limits().steps.Check(view.steps_size(), "the number of steps"));
  view::Workspace workspace(context);
  workspace.merge_inputs = merge_inputs;
  for (const ViewPart& part : parts) {
    RETURN_IF_ERROR(workspace.Load(*part.checkpoint, part.prefix));
  }
  if (parts.size() > 1) RETURN_IF_ERROR(workspace.CheckPartsAreDistinct());
  RETURN_IF_ERROR(view::ApplySteps(view, workspace));
  // The tensors are listed anew, with their stored names, and then sorted.
  RETURN_IF_ERROR(ExpectMemory(
      workspace.entries().size() * 3 * sizeof(NamedTensor), context));

  Checkpoint content = MergeDescriptions(parts);
  for (std::string& warning : workspace.TakeWarnings()) {
    content.warnings.push_back(std::move(warning));
  }
  content.tensors.reserve(workspace.entries().size());
  for (view::Entry& entry : workspace.entries()) {
    content.tensors.push_back(Finish(std::move(entry)));
  }
  PutInViewOrder(content.tensors);
  return ResolvedView::Create(
      std::make_shared<const Checkpoint>(std::move(content)),
      std::move(workspace.fit_report), workspace.work());
}

absl::StatusOr<ResolvedView> ViewAsStored(
    std::shared_ptr<const Checkpoint> checkpoint, const Context& context) {
  const Limits& limits = context.limits();
  RETURN_IF_ERROR(limits.tensors.Check(checkpoint->tensors.size(),
                                       "the number of tensors"));
  for (const NamedTensor& stored : checkpoint->tensors) {
    RETURN_IF_ERROR(view::CheckNames(stored.name, stored, limits));
  }
  return ResolvedView::Create(std::move(checkpoint), std::nullopt, 0);
}

}  // namespace loadstone
