#include "core/view/lora/scales.h"

#include <cmath>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/fill.h"
#include "core/view/regex/pattern.h"

namespace loadstone::view::lora {
namespace {

// For each target, the value of the first pattern that matches it.
absl::StatusOr<std::vector<std::optional<double>>> MatchOverrides(
    const PeftConfig::Overrides& overrides, const std::vector<Target>& targets,
    Workspace& workspace) {
  std::vector<std::optional<double>> values(targets.size());
  for (const auto& [key, value] : overrides) {
    RETURN_IF_ERROR(workspace.AccountPattern());
    auto pattern = regex::Pattern::Compile(
        absl::StrCat(R"((?:^|\.)(?:)", key, ")$"), workspace.limits());
    RETURN_IF_ERROR(
        Annotate(pattern.status(), "the config's pattern " + Quote(key)));
    for (size_t i = 0; i < targets.size(); ++i) {
      if (values[i].has_value()) continue;
      RETURN_IF_ERROR(workspace.context().Check());
      ASSIGN_OR_RETURN(const bool matches,
                       pattern->Matches(targets[i].pattern_subject));
      if (matches) values[i] = value;
    }
  }
  return values;
}

absl::StatusOr<double> ReadAlpha(const NamedTensor& stored,
                                 const Context& context) {
  const DataType dtype = stored.tensor->dtype();
  double alpha = NAN;
  if (IsFloat(dtype) || IsInteger(dtype)) {
    ASSIGN_OR_RETURN(const LazyTensor wide, stored.tensor->Cast(DATA_TYPE_F64));
    ASSIGN_OR_RETURN(const std::string bytes, FillString(wide, context));
    std::memcpy(&alpha, bytes.data(), sizeof alpha);
  }
  if (std::isfinite(alpha)) return alpha;
  return Error(reason::kFileMalformed, "the tensor ", Quote(stored.name),
               " is not a finite number; save the adapter again");
}

}  // namespace

absl::Status SetScales(const Network& network, std::vector<Target>& targets,
                       Workspace& workspace) {
  if (!network.config.has_value()) {
    for (Target& target : targets) {
      if (target.module->alpha == nullptr) continue;
      ASSIGN_OR_RETURN(const double alpha,
                       ReadAlpha(*target.module->alpha, workspace.context()));
      target.scale = alpha / target.rank;
    }
    return absl::OkStatus();
  }
  const PeftConfig& config = *network.config;
  ASSIGN_OR_RETURN(const auto ranks,
                   MatchOverrides(config.rank_pattern, targets, workspace));
  ASSIGN_OR_RETURN(const auto alphas,
                   MatchOverrides(config.alpha_pattern, targets, workspace));
  for (size_t i = 0; i < targets.size(); ++i) {
    Target& target = targets[i];
    const double rank = ranks[i].value_or(config.rank);
    if (rank != target.rank) {
      return Error(reason::kFileMalformed, "the tensor ",
                   Quote(target.module->down->name), " has rank ", target.rank,
                   ", but the config gives it ", rank,
                   "; use the config that was saved with it");
    }
    target.scale = alphas[i].value_or(config.alpha) /
                   (config.use_rslora ? std::sqrt(rank) : rank);
    if (target.module->is_attention_output && config.doubles_attention_output)
      target.scale *= 2;
  }
  return absl::OkStatus();
}

}  // namespace loadstone::view::lora
