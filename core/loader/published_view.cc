#include "core/loader/published_view.h"

#include <memory>
#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/loader/provenance.h"

namespace loadstone {

absl::StatusOr<v1::View> ParsePublishedView(const Publication& publication) {
  v1::View view;
  const bool parsed = view.ParseFromString(publication.view);
  const size_t size = view.ByteSizeLong();
  view.DiscardUnknownFields();
  if (parsed && view.ByteSizeLong() == size) return view;
  return Error(reason::kInvalidConfiguration, Quote(publication.name),
               " was published with a view that only a later release "
               "understands; upgrade this server");
}

absl::StatusOr<ViewStack> StackPublishedViews(
    absl::Span<const Publication> chain,
    std::vector<const Publication*>& authors) {
  ViewStack stack(1);
  authors = {&chain.back()};
  ASSIGN_OR_RETURN(stack.front(), ParsePublishedView(chain.back()));
  for (size_t i = chain.size() - 1; i > 0; --i) {
    ASSIGN_OR_RETURN(const v1::View outer, ParsePublishedView(chain[i - 1]));
    RETURN_IF_ERROR(ApplyReaderChoices(outer, chain[i].name, stack));
    if (outer.steps().empty()) continue;
    *stack.emplace_back().mutable_steps() = outer.steps();
    authors.push_back(&chain[i - 1]);
  }
  return stack;
}

std::set<std::string> AdapterNames(const v1::View& view) {
  std::set<std::string> names;
  for (const v1::Step& step : view.steps()) {
    if (!step.merge_lora().adapter().empty())
      names.insert(step.merge_lora().adapter());
  }
  return names;
}

// This and ShowsWholeKey() drop the fields that they know to be harmless and
// look at what is left, so a field that is added to View counts as harmful.
absl::Status ApplyReaderChoices(const v1::View& reader, absl::string_view name,
                                ViewStack& stack) {
  v1::View refused;
  if (ShowsWholeFile(stack)) {
    CopyExcept(reader, {"steps", "top_level_key", "graph"}, refused);
  } else {
    CopyExcept(reader, {"steps"}, refused);
  }
  if (refused.ByteSizeLong() > 0) {
    return Error(
        reason::kInvalidRequest, Quote(name),
        " is a published name, whose publisher has chosen what is read "
        "from its source; leave out the top-level key, parts and other "
        "such options, and use steps alone");
  }
  if (!reader.top_level_key().empty())
    stack.front().set_top_level_key(reader.top_level_key());
  if (reader.has_graph())
    stack.front().mutable_graph()->MergeFrom(reader.graph());
  return absl::OkStatus();
}

bool ShowsWholeKey(const ViewStack& stack) {
  v1::View rest = stack.front();
  rest.clear_top_level_key();
  rest.clear_graph();
  return stack.size() == 1 && rest.ByteSizeLong() == 0;
}

bool ShowsWholeFile(const ViewStack& stack) {
  return stack.front().top_level_key().empty() && ShowsWholeKey(stack);
}

std::shared_ptr<const Checkpoint> WithoutHistory(const ResolvedView& view) {
  Checkpoint plain = {.format = view.format(), .metadata = view.metadata()};
  plain.tensors.reserve(view.tensors().size() + view.unsupported().size());
  for (const auto tensors : {view.tensors(), view.unsupported()}) {
    for (NamedTensor tensor : tensors) {
      tensor.source_names = {tensor.name};
      plain.tensors.push_back(std::move(tensor));
    }
  }
  return std::make_shared<const Checkpoint>(std::move(plain));
}

}  // namespace loadstone
