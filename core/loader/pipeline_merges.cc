#include "core/loader/pipeline_merges.h"

#include <set>
#include <string>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/lora/adapter.h"

namespace loadstone {
namespace {

absl::Status NoSuchComponent(const std::string& adapter,
                             const std::string& component) {
  return Error(reason::kStepNotApplicable, "the adapter ", Quote(adapter),
               component.empty()
                   ? " does not say which component of the pipeline it is for"
                   : " is for " + Quote(component) +
                         ", which the pipeline does not have",
               "; set `component` (--lora-component) to one of its subfolders");
}

}  // namespace

absl::Status PipelineMerges::Narrow(const std::string& folder, Source& source,
                                    v1::View& view, const Context& context) {
  seen_.insert(folder);
  for (size_t i = 0; source.published && i < source.published->views.size();
       ++i) {
    RETURN_IF_ERROR(
        source.Conceal(NarrowView(folder, source.published->adapters[i], source,
                                  source.published->views[i], context)));
  }
  ASSIGN_OR_RETURN(const AdapterSources adapters,
                   lookup_.ResolveAdapters(view, context));
  return NarrowView(folder, adapters, Source(), view, context);
}

absl::Status PipelineMerges::NarrowView(const std::string& folder,
                                        const AdapterSources& adapters,
                                        const Source& owner, v1::View& view,
                                        const Context& context) {
  for (v1::Step& step : *view.mutable_steps()) {
    if (!step.has_merge_lora() || step.merge_lora().adapter().empty()) continue;
    v1::MergeLora& merge = *step.mutable_merge_lora();
    std::set<std::string> components = {merge.component()};
    if (merge.component().empty()) {
      const auto adapter =
          lookup_.Adapter(*adapters.at(merge.adapter()), context);
      RETURN_IF_ERROR(
          Annotate(adapter.status(), "adapter " + Quote(merge.adapter())));
      ASSIGN_OR_RETURN(components, view::lora::ChosenComponents(
                                       *adapter->value, merge, context));
    }
    for (const std::string& component : components) {
      if_missing_[component] =
          owner.Conceal(NoSuchComponent(merge.adapter(), component));
    }
    // A step that chooses nothing stays, and then fails by itself.
    if (components.contains(folder)) {
      merge.set_component(folder);
    } else if (!components.empty()) {
      // This keeps all tensors, and the later steps' numbers.
      step.mutable_select();
    }
  }
  return absl::OkStatus();
}

absl::Status PipelineMerges::CheckAllPlaced() const {
  for (const auto& [component, error] : if_missing_) {
    if (!seen_.contains(component)) return error;
  }
  return absl::OkStatus();
}

}  // namespace loadstone
