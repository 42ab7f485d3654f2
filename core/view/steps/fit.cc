#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/segments.h"
#include "core/view/similar_names.h"
#include "core/view/steps/common.h"
#include "core/view/steps/conventions.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {
namespace {

using Target = v1::Fit::Target;

absl::Status CheckTarget(const Target& target, const Limits& limits) {
  RETURN_IF_ERROR(
      limits.name_bytes.Check(target.name().size(), "its name's length"));
  RETURN_IF_ERROR(limits.rank.Check(target.shape_size(), "its rank"));
  if (!IsValidUtf8(target.name())) {
    return InvalidStep("its name is not valid UTF-8");
  }
  if (absl::c_any_of(target.shape(), [](int64_t size) { return size < -1; })) {
    return InvalidStep("its shape is ", ShapeText(target.shape()),
                       "; write -1 to accept any extent");
  }
  if (target.dtype() != DATA_TYPE_UNSPECIFIED) {
    RETURN_IF_ERROR(CheckElementType(target.dtype()));
  }
  return CheckModuleKind(target.kind());
}

absl::Status CheckStep(const v1::Fit& step, Workspace& workspace) {
  const bool adapts = step.stored_as() != v1::CONVENTION_UNSPECIFIED ||
                      step.wanted_as() != v1::CONVENTION_UNSPECIFIED;
  if (adapts) {
    RETURN_IF_ERROR(CheckConventions(step.stored_as(), step.wanted_as()));
  }
  RETURN_IF_ERROR(workspace.limits().tensors.Check(step.targets_size(),
                                                   "the number of targets"));
  if (step.targets().empty()) {
    workspace.Warn("it names no `targets`, so it yields nothing");
  }
  absl::flat_hash_set<absl::string_view> names;
  bool names_kinds = false;
  for (const Target& target : step.targets()) {
    if (const absl::Status status = CheckTarget(target, workspace.limits());
        !status.ok()) {
      return Annotate(status, absl::StrCat("target ", Quote(target.name())));
    }
    if (!names.insert(target.name()).second) {
      return InvalidStep("two targets are named ", Quote(target.name()),
                         "; remove one");
    }
    names_kinds |= target.kind() != v1::MODULE_KIND_UNSPECIFIED;
  }
  if (names_kinds && !adapts) {
    workspace.Warn(
        "the targets' kinds have no effect; set `stored_as` and `wanted_as`");
  }
  return absl::OkStatus();
}

bool IsCamelCase(absl::string_view segment) {
  return !segment.empty() && absl::ascii_isupper(segment[0]) &&
         absl::c_all_of(segment, absl::ascii_isalnum);
}

// Burn puts an enum module's variant into its parameters' names, as in
// "block.Conv.weight". This drops such CamelCase segments, from number `first`
// on, but never the last segment.
std::string WithoutVariants(absl::string_view name, size_t first) {
  const std::vector<absl::string_view> segments = Segments(name);
  std::string result;
  for (size_t i = 0; i + 1 < segments.size(); ++i) {
    if (i < first || !IsCamelCase(segments[i])) {
      absl::StrAppend(&result, segments[i], ".");
    }
  }
  return absl::StrCat(result, segments.back());
}

bool Accepts(absl::Span<const int64_t> wanted, const Shape& found) {
  return absl::c_equal(wanted, found, [](int64_t want, int64_t have) {
    return want == -1 || want == have;
  });
}

// Why `entry`, once adapted, cannot be `target`. Empty if it can.
std::string Objection(const Target& target, const Entry& entry,
                      const ScaleWatch& scales) {
  if (!entry.tensor.has_value()) {
    return absl::StrCat("it cannot be served: ", entry.unsupported_reason);
  }
  const Shape& shape = entry.tensor->shape();
  if (!Accepts(target.shape(), shape)) {
    if (HoldsCodes(entry)) {
      return "the shapes differ, and it holds quantized codes; add a "
             "Dequantize step first";
    }
    const bool is_transposed =
        shape.size() == 2 && Accepts(target.shape(), {shape[1], shape[0]});
    return is_transposed
               ? "the shape is transposed; check the target's `kind`, "
                 "`stored_as` and `wanted_as`"
               : "the shapes differ";
  }
  const DataType from = entry.tensor->dtype();
  const DataType to = target.dtype();
  if (to == DATA_TYPE_UNSPECIFIED || to == from) return "";
  if (HoldsCodes(entry)) {
    const Encoding::Part* const scale = scales.ScaleOf(entry);
    return absl::StrCat(
        "it holds quantized codes of ", DataTypeName(from), " where ",
        DataTypeName(to),
        " is wanted; add a Dequantize step first, or ask for the stored type",
        scale == nullptr ? "" : " and for " + Quote(scale->name) + " too");
  }
  if (!IsPlainCast(from, to)) {
    return absl::StrCat("it is ", DataTypeName(from), " where ",
                        DataTypeName(to),
                        " is wanted; add a Cast step with `any_kind` first");
  }
  return "";
}

// Gives each target its tensor, and each tensor to one target at most.
class Fitter {
 public:
  Fitter(const v1::Fit& step, Workspace& workspace)
      : step_(step), workspace_(workspace) {
    for (const Entry& entry : workspace.entries()) {
      slots_.emplace(entry.name, Slot{.entry = &entry});
    }
  }

  // Stages the tensors that fit.
  absl::StatusOr<v1::FitReport> Run() && {
    // Match exact names first, so that a looser match cannot take a tensor that
    // another target names exactly.
    for (const Target& target : step_.targets()) {
      if (Slot* slot = SlotNamed(target.name())) slot->owner = &target;
    }
    std::vector<const Target*> missing;
    for (const Target& target : step_.targets()) {
      RETURN_IF_ERROR(workspace_.context().Check());
      Slot* slot = SlotUnderAnySpelling(target.name(), target.kind());
      if (slot == nullptr && step_.skip_enum_variants()) {
        slot = SlotWithoutVariants(target);
      }
      if (slot != nullptr) {
        RETURN_IF_ERROR(Take(*slot, target));
      } else if (!target.optional()) {
        missing.push_back(&target);
      }
    }
    RETURN_IF_ERROR(ReportLeftovers(std::move(missing)));
    report_.set_fits(report_.mismatched().empty() &&
                     (report_.missing().empty() || step_.allow_partial()));
    return std::move(report_);
  }

 private:
  struct Slot {
    const Entry* entry;
    const Target* owner = nullptr;
  };

  Slot* SlotNamed(absl::string_view name) {
    const auto found = slots_.find(name);
    return found == slots_.end() ? nullptr : &found->second;
  }

  Slot* SlotUnderAnySpelling(absl::string_view name, v1::ModuleKind kind) {
    if (Slot* slot = SlotNamed(name)) return slot;
    return SlotNamed(Respell(name, kind, step_.wanted_as(), step_.stored_as()));
  }

  // Tries keeping the first segment before dropping it, since that one is a
  // variant only where the whole model is an enum.
  Slot* SlotWithoutVariants(const Target& target) {
    for (const size_t first : {1, 0}) {
      if (Slot* slot = SlotUnderAnySpelling(
              WithoutVariants(target.name(), first), target.kind())) {
        return slot;
      }
    }
    return nullptr;
  }

  absl::Status Take(Slot& slot, const Target& target) {
    if (slot.owner == nullptr) slot.owner = &target;
    Entry entry = slot.entry->Renamed(target.name());
    RETURN_IF_ERROR(AdaptLayout(entry, target.kind(), step_.stored_as(),
                                step_.wanted_as(), workspace_));
    std::string objection =
        slot.owner == &target
            ? Objection(target, entry, workspace_.scales())
            : absl::StrCat("its tensor ", Quote(slot.entry->name),
                           " is taken by the target ",
                           Quote(slot.owner->name()),
                           "; add a Copy step if the two are tied");
    if (objection.empty() && target.dtype() != DATA_TYPE_UNSPECIFIED &&
        target.dtype() != entry.tensor->dtype()) {
      absl::StatusOr<LazyTensor> cast = entry.tensor->Cast(target.dtype());
      objection = std::string(cast.status().message());
      if (cast.ok()) {
        RETURN_IF_ERROR(workspace_.Transform(entry, std::move(cast)));
      }
    }
    if (objection.empty()) {
      report_.add_applied(target.name());
    } else {
      ReportMismatch(target, entry, std::move(objection));
      // An unsupported tensor stays listed as such.
      if (entry.tensor.has_value()) return absl::OkStatus();
    }
    return workspace_.Stage(std::move(entry), slot.entry->name);
  }

  void ReportMismatch(const Target& target, const Entry& entry,
                      std::string objection) {
    v1::FitReport::Mismatch& mismatch = *report_.add_mismatched();
    mismatch.set_name(target.name());
    *mismatch.mutable_wanted_shape() = target.shape();
    if (entry.tensor.has_value()) {
      const Shape& shape = entry.tensor->shape();
      mismatch.mutable_found_shape()->Add(shape.begin(), shape.end());
    }
    mismatch.set_reason(std::move(objection));
  }

  absl::Status ReportLeftovers(std::vector<const Target*> missing) {
    std::vector<SimilarNames::Candidate> unused;
    for (const Entry& entry : workspace_.entries()) {
      if (SlotNamed(entry.name)->owner != nullptr) continue;
      unused.push_back({.name = entry.name});
      if (entry.tensor) unused.back().shape = entry.tensor->shape();
    }
    absl::c_sort(unused, [](const auto& a, const auto& b) {
      return NaturalLess(a.name, b.name);
    });
    for (const auto& tensor : unused) {
      report_.add_unused(std::string(tensor.name));
    }
    if (missing.empty()) return absl::OkStatus();

    absl::c_sort(missing, [](const Target* a, const Target* b) {
      return NaturalLess(a->name(), b->name());
    });
    WarnOfQuantized(missing);
    const SimilarNames similar(unused, missing.size());
    for (const Target* target : missing) {
      RETURN_IF_ERROR(workspace_.context().Check());
      const Slot* slot = SlotWithoutVariants(*target);
      const absl::string_view suggestion =
          slot != nullptr && slot->owner == nullptr
              ? absl::string_view(slot->entry->name)
              : similar.Find({target->name(), target->shape()}).value_or("");
      v1::FitReport::Missing& item = *report_.add_missing();
      item.set_name(target->name());
      item.set_suggestion(std::string(suggestion));
    }
    return absl::OkStatus();
  }

  // Some schemes store a weight's codes under another name than the weight's.
  void WarnOfQuantized(const std::vector<const Target*>& missing) {
    absl::flat_hash_set<std::string> quantized;
    for (const Entry& entry : workspace_.entries()) {
      if (entry.encoding)
        quantized.insert(entry.encoding->PlainName(entry.name));
    }
    std::vector<std::string> names;
    for (const Target* target : missing) {
      if (quantized.contains(target->name())) names.push_back(target->name());
    }
    if (names.empty()) return;
    workspace_.Warn(absl::StrCat("the missing ", QuoteSome(names, 4),
                                 " are stored as quantized codes; add a "
                                 "Dequantize step first"));
  }

  const v1::Fit& step_;
  Workspace& workspace_;
  absl::flat_hash_map<absl::string_view, Slot> slots_;
  v1::FitReport report_;
};

}  // namespace

absl::Status Apply(const v1::Fit& step, Workspace& workspace) {
  RETURN_IF_ERROR(CheckStep(step, workspace));
  ASSIGN_OR_RETURN(v1::FitReport report, Fitter(step, workspace).Run());
  if (!workspace.fit_report.has_value() || workspace.fit_report->fits()) {
    workspace.fit_report = std::move(report);
  }
  return workspace.Commit();
}

}  // namespace loadstone::view
