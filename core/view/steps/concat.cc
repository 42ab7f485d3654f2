#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/quantized/regroup.h"
#include "core/view/steps/common.h"
#include "core/view/steps/steps.h"
#include "core/view/steps/whole_weights.h"

namespace loadstone::view {
namespace {

constexpr int kNoPattern = -1;
constexpr size_t kMaxReasonBytes = 1024;

struct Member {
  int pattern;
  const Entry* entry;
};
using Group = std::vector<Member>;

std::string NamesOf(const Group& group) {
  std::vector<std::string> names;
  for (const Member& member : group) names.push_back(member.entry->name);
  return QuoteSome(names);
}

// `group` is in the order of its patterns.
absl::Status CheckComplete(const Group& group, const v1::Concat& step) {
  int covered = 0;
  for (const Member& member : group) {
    if (member.pattern == covered) ++covered;
  }
  if (covered < step.patterns_size()) {
    return NotApplicable("the pattern ", Quote(step.patterns(covered)),
                         " gives nothing to join with ", NamesOf(group),
                         "; make the patterns choose whole groups");
  }
  if (step.expected_count() != 0 && group.size() != step.expected_count()) {
    return NotApplicable("`expected_count` is ", step.expected_count(),
                         ", but the members number ", group.size(), ": ",
                         NamesOf(group), "; check the patterns and the model");
  }
  return absl::OkStatus();
}

// Of the members or, if they are whole weights, of their part `part`.
absl::StatusOr<Lineage> JoinLineages(const Group& group, size_t part,
                                     const Limits& limits) {
  std::vector<const Lineage*> lineages;
  for (const Member& member : group) {
    const Entry& entry = *member.entry;
    lineages.push_back(part == 0 ? &entry.lineage : &entry.part_lineages[part]);
  }
  return Lineage::Join(lineages, limits);
}

// Makes `joined` a whole weight too.
absl::Status JoinWholeWeights(const Group& group, const v1::Concat& step,
                              const Limits& limits, Entry& joined) {
  std::vector<const Encoding*> members;
  for (const Member& member : group) {
    if (!member.entry->is_whole_weight()) {
      return NotApplicable(member.entry->Describe(),
                           " cannot be joined with a quantized weight; put a "
                           "Dequantize step first");
    }
    members.push_back(member.entry->encoding.get());
  }
  const Entry& first = *group.front().entry;
  const absl::StatusOr<int> axis =
      ResolveAxis(step.axis(), first.encoding->shape.size());
  RETURN_IF_ERROR(Annotate(axis.status(), first.Describe()));
  absl::StatusOr<Encoding> encoding =
      step.stack() ? StackEncodings(members)
                   : JoinEncodings(members, *axis,
                                   /*lists_scales=*/first.is_chosen_as_stored);
  if (!encoding.ok()) return StepFailure(encoding.status(), first);
  joined.tensor = encoding->codes();
  for (size_t i = 0; i < encoding->parts.size(); ++i) {
    ASSIGN_OR_RETURN(joined.part_lineages.emplace_back(),
                     JoinLineages(group, i, limits));
  }
  joined.encoding = std::make_shared<const Encoding>(*std::move(encoding));
  return absl::OkStatus();
}

// Keeps track of codes and scales that are joined as stored tensors.
void JoinParts(const Group& group, Workspace& workspace, Entry& joined) {
  absl::flat_hash_set<WeightPart> seen;
  for (const Member& member : group) {
    const Entry& entry = *member.entry;
    workspace.scales().NoteJoin(entry, *joined.tensor);
    if (joined.encoding == nullptr) joined.encoding = entry.encoding;
    for (const WeightPart& part : entry.parts) {
      if (seen.insert(part).second) joined.parts.push_back(part);
    }
  }
}

// Why `other` cannot be joined to `first`, or null if it can.
const char* Obstacle(const LazyTensor& first, const LazyTensor& other, int axis,
                     bool stack) {
  if (other.dtype() != first.dtype()) return "type; add a Cast step first";
  Shape shape = other.shape();
  if (!stack && other.rank() == first.rank()) shape[axis] = first.shape()[axis];
  if (shape == first.shape()) return nullptr;
  return stack ? "shape; narrow the patterns"
               : "shape other than along the axis; change the axis or narrow "
                 "the patterns";
}

absl::StatusOr<LazyTensor> JoinTensors(const Group& group,
                                       const v1::Concat& step) {
  const Entry& first = *group.front().entry;
  const absl::StatusOr<int> axis =
      ResolveAxis(step.axis(), first.tensor->rank() + (step.stack() ? 1 : 0));
  RETURN_IF_ERROR(Annotate(axis.status(), first.Describe()));
  std::vector<LazyTensor> parts;
  for (const Member& member : group) {
    const LazyTensor& tensor = *member.entry->tensor;
    if (const char* obstacle =
            Obstacle(*first.tensor, tensor, *axis, step.stack())) {
      return NotApplicable(first.Describe(), " and ", member.entry->Describe(),
                           " differ in ", obstacle);
    }
    parts.push_back(tensor);
    if (step.stack()) {
      Shape shape = tensor.shape();
      shape.insert(shape.begin() + *axis, 1);
      ASSIGN_OR_RETURN(parts.back(), tensor.Reshape(std::move(shape)));
    }
  }
  absl::StatusOr<LazyTensor> joined = LazyTensor::Concat(parts, *axis);
  if (joined.ok()) return joined;
  return StepFailure(joined.status(), first);
}

absl::StatusOr<Entry> Join(const std::string& name, const Group& group,
                           const v1::Concat& step, Workspace& workspace) {
  RETURN_IF_ERROR(CheckComplete(group, step));
  Entry joined{.name = name};
  ASSIGN_OR_RETURN(joined.lineage, JoinLineages(group, 0, workspace.limits()));
  for (const Member& member : group) {
    if (member.entry->tensor.has_value()) continue;
    joined.unsupported_reason = Abbreviate(
        absl::StrCat("its part ", Quote(member.entry->name),
                     " cannot be served: ", member.entry->unsupported_reason),
        kMaxReasonBytes);
    return joined;
  }
  if (absl::c_any_of(group, [](const Member& member) {
        return member.entry->is_whole_weight();
      })) {
    RETURN_IF_ERROR(JoinWholeWeights(group, step, workspace.limits(), joined));
  } else {
    ASSIGN_OR_RETURN(joined.tensor, JoinTensors(group, step));
    JoinParts(group, workspace, joined);
  }
  RETURN_IF_ERROR(workspace.Account(
      joined, group.size() * std::max<size_t>(joined.part_lineages.size(), 1)));
  return joined;
}

// Groups the entries that match by their new name, and stages the others.
absl::StatusOr<std::map<std::string, Group>> FormGroups(const v1::Concat& step,
                                                        Workspace& workspace) {
  const std::vector<Entry>& entries = workspace.entries();
  std::map<std::string, Group> groups;
  uint64_t name_bytes = 0;
  std::vector<int> pattern_of(entries.size(), kNoPattern);
  for (int p = 0; p < step.patterns_size(); ++p) {
    RETURN_IF_ERROR(CheckPatternIsSet(step.patterns(p)));
    RETURN_IF_ERROR(ForEachNewName(
        step.patterns(p), step.replacement(), workspace,
        [&](size_t i, std::optional<std::string> name) {
          if (!name.has_value()) return absl::OkStatus();
          if (pattern_of[i] != kNoPattern) {
            return NotApplicable(entries[i].Describe(), " matches both ",
                                 Quote(step.patterns(pattern_of[i])), " and ",
                                 Quote(step.patterns(p)),
                                 "; narrow one of the patterns");
          }
          pattern_of[i] = p;
          Group& group = groups[*name];
          if (group.empty()) name_bytes += name->size();
          group.push_back({p, &entries[i]});
          return workspace.limits().header_bytes.Check(
              name_bytes, "the size of the joined tensors' names");
        }));
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    if (pattern_of[i] != kNoPattern) continue;
    RETURN_IF_ERROR(workspace.Stage(entries[i], entries[i].name));
  }
  return groups;
}

absl::Status JoinGroups(const v1::Concat& step, Workspace& workspace) {
  ASSIGN_OR_RETURN(auto groups, FormGroups(step, workspace));
  for (auto& [name, group] : groups) {
    absl::c_sort(group, [](const Member& a, const Member& b) {
      return a.pattern != b.pattern ? a.pattern < b.pattern
                                    : NaturalLess(a.entry->name, b.entry->name);
    });
    absl::StatusOr<Entry> joined = Join(name, group, step, workspace);
    if (!joined.ok()) {
      return Annotate(joined.status(),
                      absl::StrCat("cannot make ", Quote(name)));
    }
    RETURN_IF_ERROR(
        workspace.Stage(*std::move(joined), group.front().entry->name));
  }
  return workspace.Commit();
}

}  // namespace

absl::Status Apply(const v1::Concat& step, Workspace& workspace) {
  if (step.patterns().empty()) {
    return InvalidStep("it needs `patterns` to choose the tensors to join");
  }
  RETURN_IF_ERROR(CheckPatternCount(step.patterns_size(), workspace));
  // No scheme has a stack along a later axis.
  if (step.stack() && step.axis() != 0) return JoinGroups(step, workspace);
  const std::vector<std::string> patterns(step.patterns().begin(),
                                          step.patterns().end());
  return WithWholeWeights(patterns, workspace,
                          [&] { return JoinGroups(step, workspace); });
}

}  // namespace loadstone::view
