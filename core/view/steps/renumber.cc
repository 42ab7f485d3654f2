#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/view/regex/pattern.h"
#include "core/view/segments.h"
#include "core/view/steps/common.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {
namespace {

// Renumbers names that come in depth-first order, in which the indices under
// each prefix are neighbours and ascend.
class Renumberer {
 public:
  explicit Renumberer(regex::Pattern& pattern) : pattern_(pattern) {}

  bool chose_any() const { return chose_any_; }

  // `name` must stay valid until the next call.
  absl::StatusOr<std::string> Next(absl::string_view name) {
    const std::vector<absl::string_view> segments = Segments(name);
    // The lists under prefixes that this name does not share are finished.
    if (previous_) lists_.resize(CommonSegments(*previous_, name) + 1);
    lists_.resize(segments.size());
    previous_ = name;

    std::string result;
    for (size_t depth = 0; depth < segments.size(); ++depth) {
      const absl::string_view segment = segments[depth];
      if (depth > 0) result += '.';
      const std::optional<uint64_t> index = ParseIndex(segment);
      std::optional<List>& list = lists_[depth];
      if (index.has_value() && !list.has_value()) {
        const size_t length = depth == 0 ? 0 : segment.data() - name.data() - 1;
        ASSIGN_OR_RETURN(const bool chosen,
                         pattern_.Matches(name.substr(0, length)));
        chose_any_ |= chosen;
        list = List{.chosen = chosen, .old_index = *index, .new_index = 0};
      }
      if (!index.has_value() || !list->chosen) {
        absl::StrAppend(&result, segment);
        continue;
      }
      if (*index != list->old_index) ++list->new_index;
      list->old_index = *index;
      absl::StrAppend(&result, list->new_index);
    }
    return result;
  }

 private:
  // The indices under one prefix, and the latest of them.
  struct List {
    bool chosen;
    uint64_t old_index;
    uint64_t new_index;
  };

  regex::Pattern& pattern_;
  std::optional<absl::string_view> previous_;
  // By depth, along the previous name.
  std::vector<std::optional<List>> lists_;
  bool chose_any_ = false;
};

}  // namespace

absl::Status Apply(const v1::Renumber& step, Workspace& workspace) {
  ASSIGN_OR_RETURN(regex::Pattern pattern,
                   regex::Pattern::Compile(step.pattern(), workspace.limits()));
  std::vector<const Entry*> ordered;
  for (const Entry& entry : workspace.entries()) ordered.push_back(&entry);
  absl::c_sort(ordered, [](const Entry* a, const Entry* b) {
    return DepthFirstLess(a->name, b->name, ParseIndex);
  });
  Renumberer renumberer(pattern);
  for (const Entry* entry : ordered) {
    ASSIGN_OR_RETURN(std::string name, renumberer.Next(entry->name));
    RETURN_IF_ERROR(
        workspace.Stage(entry->Renamed(std::move(name)), entry->name));
  }
  if (!renumberer.chose_any()) workspace.WarnUnmatched(step.pattern());
  return workspace.Commit();
}

}  // namespace loadstone::view
