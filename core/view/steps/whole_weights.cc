#include "core/view/steps/whole_weights.h"

#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"
#include "core/tensor/quantized/regroup.h"
#include "core/view/encoded_weights.h"
#include "core/view/steps/common.h"

namespace loadstone::view {
namespace {

// Whether the codes' axes are in another order than the weight's, as GPTQ's.
bool IsStoredTransposed(const Encoding& encoding) {
  const std::vector<Encoding::Axis>& axes = encoding.parts[0].axes;
  for (int i = 0; i < axes.size(); ++i) {
    const int axis = axes[i].weight_axis;
    if (axis != i && axis != Encoding::Axis::kNone) return true;
  }
  return false;
}

// As a stack is. Flat codes, which follow no axis, are not divisible at all.
bool IsDivisibleOnlyAsStored(const Encoding& encoding) {
  return !encoding.why_indivisible.empty() && !encoding.parts[0].axes.empty();
}

class WeightGatherer {
 public:
  explicit WeightGatherer(Workspace& workspace)
      : workspace_(workspace), entries_(workspace.entries()) {}

  // Returns whether any weight was gathered.
  absl::StatusOr<bool> Run(absl::Span<const std::string> patterns) {
    const std::vector<EncodedWeight> weights = FindEncodedWeights(workspace_);
    if (weights.empty()) return false;
    RETURN_IF_ERROR(CheckPatternCount(patterns.size(), workspace_));
    for (const std::string& source : patterns) {
      RETURN_IF_ERROR(workspace_.AccountPattern());
      ASSIGN_OR_RETURN(regex::Pattern pattern,
                       regex::Pattern::Compile(source, workspace_.limits()));
      patterns_.push_back(std::move(pattern));
    }
    std::vector<bool> absorbed(entries_.size());
    bool any = false;
    for (const EncodedWeight& weight : weights) {
      RETURN_IF_ERROR(workspace_.context().Check());
      if (!entries_[weight.codes()].tensor.has_value()) continue;
      ASSIGN_OR_RETURN(const Choice by, ChoiceOf(weight));
      ASSIGN_OR_RETURN(const bool whole, IsTakenWhole(weight, by));
      if (!whole) continue;
      Gather(weight, absorbed);
      entries_[weight.codes()].is_chosen_as_stored = by.codes && by.companion;
      any = true;
    }
    std::vector<Entry> kept;
    for (size_t i = 0; i < absorbed.size(); ++i) {
      if (!absorbed[i]) kept.push_back(std::move(entries_[i]));
    }
    entries_ = std::move(kept);
    Warn(std::move(by_stored_axes_),
         " are taken as stored tensors, whose axes are not those of their "
         "weights; for the weights' axes, use a pattern that does not match "
         "their scales, such as 'proj\\.weight$'");
    Warn(std::move(passed_over_),
         " are left as they are, since another step of the view chooses "
         "stored codes or scales by name; choose weights in one way only");
    return any;
  }

 private:
  // Which of a weight's names the patterns match.
  struct Choice {
    bool plain_name = false;
    bool codes = false;
    // Any that decoding takes.
    bool companion = false;
    bool activation_scale = false;
  };

  absl::StatusOr<bool> Matches(absl::string_view name) {
    for (regex::Pattern& pattern : patterns_) {
      ASSIGN_OR_RETURN(const bool match, pattern.Matches(name));
      if (match) return true;
    }
    return false;
  }

  absl::StatusOr<Choice> ChoiceOf(const EncodedWeight& weight) {
    const Entry& codes = entries_[weight.codes()];
    const Encoding& encoding = *codes.encoding;
    Choice by;
    ASSIGN_OR_RETURN(by.plain_name, Matches(encoding.PlainName(codes.name)));
    ASSIGN_OR_RETURN(by.codes, Matches(codes.name));
    for (size_t i = 1; i < weight.places.size(); ++i) {
      bool& chosen =
          encoding.parts[i].is_needed() ? by.companion : by.activation_scale;
      if (chosen || !weight.places[i].has_value()) continue;
      ASSIGN_OR_RETURN(chosen, Matches(entries_[*weight.places[i]].name));
    }
    return by;
  }

  absl::StatusOr<bool> IsTakenWhole(const EncodedWeight& weight, Choice by) {
    const Entry& codes = entries_[weight.codes()];
    const Encoding& encoding = *codes.encoding;
    if (!by.plain_name) {
      workspace_.has_step_on_stored_parts |=
          by.codes || by.companion || by.activation_scale;
      return false;
    }
    if (by.codes && by.companion && IsStoredTransposed(encoding)) {
      workspace_.has_step_on_stored_parts = true;
      by_stored_axes_.push_back(codes.name);
      return false;
    }
    if (by.codes && by.companion && IsDivisibleOnlyAsStored(encoding)) {
      return false;
    }
    const bool is_carried =
        workspace_.carries_scales || encoding.parts.size() == 1;
    if (is_carried && weight.refusal.empty() && !weight.is_incomplete) {
      return true;
    }
    // The step goes on with the stored tensors, and ScaleWatch judges that.
    if (by.codes) return false;
    if (!is_carried) {
      passed_over_.push_back(codes.name);
      return false;
    }
    return StepFailure(
        NotApplicable(weight.refusal.empty()
                          ? "an earlier step left out its scales; keep them"
                          : weight.refusal),
        codes);
  }

  void Gather(const EncodedWeight& weight, std::vector<bool>& absorbed) {
    auto encoding =
        std::make_shared<const Encoding>(CurrentEncoding(weight, entries_));
    Entry& codes = entries_[weight.codes()];
    for (size_t i = 0; i < weight.places.size(); ++i) {
      if (const std::optional<size_t> place = weight.places[i]) {
        codes.part_lineages.push_back(entries_[*place].lineage);
        absorbed[*place] = i > 0;
      } else if (codes.encoding->parts[i].is_needed()) {
        codes.part_lineages.push_back(codes.lineage);
      }
    }
    codes.name = encoding->PlainName(codes.name);
    codes.encoding = std::move(encoding);
    codes.parts.clear();
  }

  void Warn(std::vector<std::string> names, absl::string_view what) {
    if (names.empty()) return;
    absl::c_sort(names, NaturalLess);
    workspace_.Warn(
        absl::StrCat("the quantized codes ", QuoteSome(names, 4), what));
  }

  Workspace& workspace_;
  std::vector<Entry>& entries_;
  std::vector<regex::Pattern> patterns_;
  std::vector<std::string> by_stored_axes_;
  std::vector<std::string> passed_over_;
};

absl::Status ScatterWeights(Workspace& workspace) {
  for (const Entry& entry : workspace.entries()) {
    if (!entry.is_whole_weight()) {
      RETURN_IF_ERROR(workspace.Stage(entry, entry.name));
      continue;
    }
    Encoding encoding = *entry.encoding;
    for (size_t i = 0; i < encoding.parts.size(); ++i) {
      if (i > 0 && encoding.parts[i].name.empty()) continue;
      encoding.parts[i].name = PartName(*entry.encoding, i, entry.name);
    }
    if (absl::string_view codes_name = encoding.parts[0].name;
        !absl::EndsWith(entry.name, encoding.plain_suffix) &&
        absl::ConsumePrefix(&codes_name, entry.name)) {
      // Decoding must give the name that the step chose.
      encoding.codes_suffix = std::string(codes_name);
      encoding.plain_suffix.clear();
    }
    RETURN_IF_ERROR(workspace.StageEncoded(entry, std::move(encoding)));
  }
  return workspace.Commit();
}

}  // namespace

absl::Status WithWholeWeights(absl::Span<const std::string> patterns,
                              Workspace& workspace,
                              absl::FunctionRef<absl::Status()> step) {
  ASSIGN_OR_RETURN(const bool any, WeightGatherer(workspace).Run(patterns));
  RETURN_IF_ERROR(step());
  return any ? ScatterWeights(workspace) : absl::OkStatus();
}

absl::Status CutEntry(
    Entry& entry, Workspace& workspace,
    absl::FunctionRef<absl::StatusOr<Cut>(const Shape&)> choose) {
  const bool is_whole = entry.is_whole_weight();
  const absl::StatusOr<Cut> cut =
      choose(is_whole ? entry.encoding->shape : entry.tensor->shape());
  if (!cut.ok()) return StepFailure(cut.status(), entry);
  if (!is_whole) {
    return workspace.Transform(
        entry, entry.tensor->Slice(cut->axis, cut->start, cut->stop));
  }
  absl::StatusOr<Encoding> encoding =
      CutEncoding(*entry.encoding, cut->axis, cut->start, cut->stop);
  if (!encoding.ok()) return StepFailure(encoding.status(), entry);
  entry.encoding = std::make_shared<const Encoding>(*std::move(encoding));
  return workspace.Account(entry, entry.encoding->parts.size());
}

}  // namespace loadstone::view
