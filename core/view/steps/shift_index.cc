#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/regex/pattern.h"
#include "core/view/steps/common.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {
namespace {

// The text that takes the place of `digits`, which lie within `name`.
absl::StatusOr<std::string> ShiftedIndex(absl::string_view name,
                                         absl::string_view digits,
                                         int64_t offset) {
  const size_t start = digits.data() - name.data();
  const size_t end = start + digits.size();
  int64_t index = 0;
  if (!absl::c_all_of(digits, absl::ascii_isdigit) ||
      !absl::SimpleAtoi(digits, &index) ||
      (start > 0 && absl::ascii_isdigit(name[start - 1])) ||
      (end < name.size() && absl::ascii_isdigit(name[end]))) {
    return NotApplicable("the first group matches ", Quote(digits), " in ",
                         Quote(name),
                         ", which is not a whole index; narrow the pattern, "
                         "or put \\b around the group");
  }
  const std::optional<int64_t> shifted = CheckedAdd(index, offset);
  if (!shifted.has_value() || *shifted < 0) {
    return NotApplicable("the index ", index, " in ", Quote(name),
                         " cannot be shifted by ", offset,
                         "; change `offset`, or drop the tensor with an "
                         "earlier Select step");
  }
  // An index with leading zeros keeps its width.
  const int width = digits[0] == '0' ? static_cast<int>(digits.size()) : 1;
  return absl::StrFormat("%0*d", width, *shifted);
}

}  // namespace

absl::Status Apply(const v1::ShiftIndex& step, Workspace& workspace) {
  RETURN_IF_ERROR(workspace.AccountPattern());
  ASSIGN_OR_RETURN(regex::Pattern pattern,
                   regex::Pattern::Compile(step.pattern(), workspace.limits()));
  if (pattern.group_count() == 0) {
    return InvalidStep(
        R"(its pattern needs a group for the index, as in layers\.(\d+))");
  }
  bool matched = false;
  for (const Entry& entry : workspace.entries()) {
    const absl::string_view old_name = entry.name;
    std::string name;
    size_t copied = 0;
    RETURN_IF_ERROR(pattern.ForEachMatch(
        old_name, 1, [&](regex::Pattern::Groups groups) -> absl::Status {
          RETURN_IF_ERROR(workspace.context().Check());
          const absl::string_view digits = groups[1];
          if (digits.empty()) return absl::OkStatus();
          matched = true;
          ASSIGN_OR_RETURN(const std::string index,
                           ShiftedIndex(old_name, digits, step.offset()));
          const size_t start = digits.data() - old_name.data();
          absl::StrAppend(&name, old_name.substr(copied, start - copied),
                          index);
          copied = start + digits.size();
          return absl::OkStatus();
        }));
    absl::StrAppend(&name, old_name.substr(copied));
    RETURN_IF_ERROR(workspace.Stage(entry.Renamed(std::move(name)), old_name));
  }
  if (!matched) workspace.WarnUnmatched(step.pattern());
  return workspace.Commit();
}

}  // namespace loadstone::view
