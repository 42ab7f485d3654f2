#include "core/graph/ir/findings.h"

#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::graph {
namespace {

constexpr char kProblemsPayload[] = "loadstone/graph_problems";
constexpr size_t kMaxKept = 1000;
constexpr size_t kMaxNoteBytes = 800;
constexpr size_t kMaxStatusBytes = 1150;

}  // namespace

void Notes::Add(std::string text) {
  if (++count_ > kMaxKept) return;
  kept_.push_back(text.size() <= kMaxNoteBytes
                      ? std::move(text)
                      : Abbreviate(text, kMaxNoteBytes));
}

void Notes::AddLazily(absl::FunctionRef<std::string()> make) {
  Add(count_ < kMaxKept ? make() : std::string());
}

void Notes::Append(const Notes& other) {
  for (const std::string& text : other.kept_) Add(text);
  count_ += other.count_ - other.kept_.size();
}

std::vector<std::string> Notes::Lines() const {
  std::vector<std::string> lines = kept_;
  if (count_ > kept_.size()) {
    lines.push_back(absl::StrCat("and ", count_ - kept_.size(), " more"));
  }
  return lines;
}

absl::Status Findings::ToStatus(absl::string_view remedy) const {
  if (errors.count() == 0) return absl::OkStatus();
  std::string list;
  uint64_t listed = 0;
  for (const std::string& line : errors.Lines()) {
    if (list.size() + line.size() > kMaxStatusBytes) break;
    absl::StrAppend(&list, listed++ == 0 ? "" : "; ", line);
  }
  if (listed < errors.count()) {
    absl::StrAppend(&list, "; and ", errors.count() - listed, " more");
  }
  absl::Status status = Error(
      reason::kGraphInvalid, "the graph has ", errors.count(),
      errors.count() == 1 ? " problem: " : " problems: ", list, ". ", remedy);
  status.SetPayload(kProblemsPayload,
                    absl::Cord(absl::StrJoin(errors.Lines(), "\n")));
  return status;
}

std::vector<std::string> ProblemsOf(const absl::Status& status) {
  const std::string lines(
      status.GetPayload(kProblemsPayload).value_or(absl::Cord()));
  return absl::StrSplit(lines, '\n', absl::SkipEmpty());
}

}  // namespace loadstone::graph
