#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/encoded_weights.h"
#include "core/view/steps/common.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {
namespace {

absl::StatusOr<Entry> PlainWeight(const EncodedWeight& weight, DataType dtype,
                                  Workspace& workspace) {
  // About how many recipes a decoder makes.
  constexpr uint64_t kOperations = 8;
  // Codes have one bit at least, and lie in elements of 32 at most.
  constexpr uint64_t kMostCodesInElement = 32;
  const std::vector<Entry>& entries = workspace.entries();
  const Entry& codes = entries[weight.codes()];
  const Encoding& encoding = *codes.encoding;
  if (!weight.refusal.empty()) {
    return NotApplicable("cannot decode ", codes.Describe(), ": ",
                         weight.refusal);
  }
  std::vector<const Lineage*> lineages;
  for (size_t i = 0; i < weight.places.size(); ++i) {
    if (weight.places[i].has_value() && encoding.parts[i].is_needed()) {
      lineages.push_back(&entries[*weight.places[i]].lineage);
    }
  }
  Entry plain{.name = encoding.PlainName(codes.name),
              .parameter_id = codes.parameter_id};
  ASSIGN_OR_RETURN(plain.lineage, Lineage::Join(lineages, workspace.limits()));
  plain.lineage.pieces = codes.lineage.pieces;
  plain.lineage.elements =
      std::min(plain.lineage.elements, uint64_t{1} << 55) * kMostCodesInElement;
  absl::StatusOr<LazyTensor> values = encoding.decode(encoding);
  if (values.ok()) values = values->Cast(dtype);
  if (!values.ok()) return StepFailure(values.status(), codes);
  plain.tensor = *std::move(values);
  RETURN_IF_ERROR(workspace.Account(plain, kOperations));
  return plain;
}

// AWQ may multiply a layer's weight by factors that a module of its own then
// divides the layer's input by. A plain model lacks that module.
void WarnOfScaledActivations(Workspace& workspace) {
  std::vector<std::string> names;
  for (const Entry& entry : workspace.entries()) {
    if (entry.parts.empty() && absl::EndsWith(entry.name, ".scales")) {
      names.push_back(entry.name);
    }
  }
  if (names.empty()) return;
  absl::c_sort(names, NaturalLess);
  workspace.Warn(absl::StrCat(
      "AWQ divides activations by ", QuoteSome(names, 4),
      ", which a plain model does not do; divide the columns of each following "
      "weight by them, or the model's results are wrong"));
}

}  // namespace

absl::Status Apply(const v1::Dequantize& step, Workspace& workspace) {
  const DataType dtype = step.dtype();
  if (!IsFloat(dtype) || BitWidth(dtype) < 16) {
    return InvalidStep("set `dtype` to F16, BF16, F32 or F64");
  }
  RETURN_IF_ERROR(workspace.AccountPattern());
  ASSIGN_OR_RETURN(regex::Pattern pattern,
                   regex::Pattern::Compile(step.pattern(), workspace.limits()));
  const std::vector<Entry>& entries = workspace.entries();
  const std::vector<EncodedWeight> weights = FindEncodedWeights(workspace);
  std::vector<bool> used_up(entries.size());
  size_t decoded = 0;
  bool has_awq = false;
  for (const EncodedWeight& weight : weights) {
    const Entry& codes = entries[weight.codes()];
    const Encoding& encoding = *codes.encoding;
    const std::string plain_name = encoding.PlainName(codes.name);
    ASSIGN_OR_RETURN(const bool by_codes, pattern.Matches(codes.name));
    ASSIGN_OR_RETURN(const bool by_plain_name, pattern.Matches(plain_name));
    if (!by_codes && !by_plain_name) continue;
    ++decoded;
    has_awq |= encoding.scheme == "awq";
    ASSIGN_OR_RETURN(Entry plain, PlainWeight(weight, dtype, workspace));
    RETURN_IF_ERROR(workspace.Stage(std::move(plain), codes.name));
    for (size_t i = 0; i < weight.places.size(); ++i) {
      if (!weight.places[i].has_value()) continue;
      used_up[*weight.places[i]] = true;
      if (encoding.parts[i].role != Encoding::Role::kBias) continue;
      const Entry& stored = entries[*weight.places[i]];
      Entry bias = stored.Renamed(
          absl::StrCat(absl::StripSuffix(plain_name, "weight"), "bias"));
      bias.parts.clear();
      RETURN_IF_ERROR(workspace.Stage(std::move(bias), stored.name));
    }
  }
  if (decoded == 0) workspace.WarnUnmatched(step.pattern());
  if (has_awq) WarnOfScaledActivations(workspace);
  // The scales of the attention cache belong to no one weight.
  const bool is_plain_now = decoded > 0 && decoded == weights.size();
  for (size_t i = 0; i < entries.size(); ++i) {
    if (used_up[i] || (is_plain_now && IsActivationScale(entries[i]))) continue;
    RETURN_IF_ERROR(workspace.Stage(entries[i], entries[i].name));
  }
  return workspace.Commit();
}

}  // namespace loadstone::view
