#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/numeric/bits.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/fp8_encoding.h"
#include "core/tensor/fp8_quantization.h"
#include "core/view/steps/common.h"
#include "core/view/steps/computed_weights.h"
#include "core/view/steps/plain_entries.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {
namespace {

// A checkpoint does not record which modules are nn.Linear, and transformers
// would take any other module's codes for its weight. A linear layer that stays
// plain does no harm, so only the usual names within numbered blocks count.
constexpr char kLinearWeight[] =
    R"((^|\.)[0-9]+\.(.*\.)?)"
    R"(([^.]*proj[^.]*|(dense|fc|linear)[^.]*|query|key|value|query_key_value|)"
    R"(W?qkv|w?[qkvo]|w[123i]|wi_[01]|[a-z]+_lin|lin[12])\.weight$)";
// Names like those above, of embeddings, routers and GPT-2's Conv1D.
constexpr char kNotLinearWeight[] = R"(emb|router|(^|\.)gate\.|(^|\.)c_proj\.)";

// MatchEntries() without its warning, for patterns that the caller never wrote.
absl::StatusOr<std::vector<bool>> MatchQuietly(absl::string_view source,
                                               Workspace& workspace) {
  RETURN_IF_ERROR(workspace.AccountPattern());
  ASSIGN_OR_RETURN(regex::Pattern pattern,
                   regex::Pattern::Compile(source, Limits()));
  std::vector<bool> matches;
  for (const Entry& entry : workspace.entries()) {
    RETURN_IF_ERROR(workspace.context().Check());
    ASSIGN_OR_RETURN(const bool match, pattern.Matches(entry.name));
    matches.push_back(match);
  }
  return matches;
}

// The weights of linear layers, but for those that are tied to another tensor,
// which transformers leaves plain.
absl::StatusOr<std::vector<bool>> MatchLinearWeights(Workspace& workspace) {
  ASSIGN_OR_RETURN(std::vector<bool> chosen,
                   MatchQuietly(kLinearWeight, workspace));
  ASSIGN_OR_RETURN(const std::vector<bool> others,
                   MatchQuietly(kNotLinearWeight, workspace));
  absl::flat_hash_map<LazyTensor, size_t> uses;
  for (const Entry& entry : workspace.entries()) {
    if (entry.tensor.has_value()) ++uses[*entry.tensor];
  }
  for (size_t i = 0; i < chosen.size(); ++i) {
    const Entry& entry = workspace.entries()[i];
    if (others[i] || !entry.tensor.has_value() || uses[*entry.tensor] > 1) {
      chosen[i] = false;
    }
  }
  return chosen;
}

absl::StatusOr<std::vector<bool>> ChooseForQuantizing(const v1::Quantize& step,
                                                      Workspace& workspace) {
  RETURN_IF_ERROR(CheckPatternCount(step.exclude_size(), workspace));
  ASSIGN_OR_RETURN(std::vector<bool> chosen,
                   step.pattern().empty()
                       ? MatchLinearWeights(workspace)
                       : MatchEntries(step.pattern(), workspace));
  for (const std::string& pattern : step.exclude()) {
    ASSIGN_OR_RETURN(const std::vector<bool> excluded,
                     MatchEntries(pattern, workspace));
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (excluded[i]) chosen[i] = false;
    }
  }
  return chosen;
}

absl::Status CheckScheme(const v1::Quantize& step) {
  const uint32_t side = step.block_size();
  if (step.scheme() == v1::Quantize::SCHEME_FP8_CHANNEL) {
    if (side == 0) return absl::OkStatus();
    return InvalidStep("`block_size` is only for SCHEME_FP8_BLOCK");
  }
  if (step.scheme() != v1::Quantize::SCHEME_FP8_BLOCK) {
    return InvalidStep(
        "set `scheme` to SCHEME_FP8_CHANNEL or SCHEME_FP8_BLOCK");
  }
  if (side == 0 || (absl::has_single_bit(side) && side >= 16 && side <= 256)) {
    return absl::OkStatus();
  }
  return InvalidStep("`block_size` is ", side, "; set 16, 32, 64, 128 or 256");
}

// `side` is 0 for one scale in each row.
absl::StatusOr<Encoding> Quantized(const Entry& entry, int64_t side) {
  const LazyTensor& matrix = *entry.tensor;
  if (!IsPlainCast(matrix.dtype(), DATA_TYPE_F32) ||
      matrix.dtype() == DATA_TYPE_F64) {
    return NotApplicable(
        "only F16, BF16 and F32 are quantized; cast it first, or exclude it");
  }
  ASSIGN_OR_RETURN(Fp8Matrix fp8, side == 0
                                      ? QuantizeRowsToFp8(matrix)
                                      : QuantizeBlocksToFp8(matrix, side));
  return Fp8Encoding(
      entry.name, std::move(fp8.codes),
      entry.name + (side == 0 ? kRowScalesSuffix : kBlockScalesSuffix),
      std::move(fp8.scales), side == 0 ? 1 : side, side);
}

// Where transformers dequantises, it works out a block's size by dividing the
// shapes, so its own quantiser leaves such a matrix plain.
bool HasShortBlock(const LazyTensor& matrix, int64_t side) {
  return side != 0 && absl::c_any_of(matrix.shape(), [side](int64_t extent) {
           return extent % side != 0;
         });
}

void WarnOfMatrices(std::vector<std::string> names, absl::string_view what,
                    Workspace& workspace) {
  if (names.empty()) return;
  absl::c_sort(names, NaturalLess);
  workspace.Warn(absl::StrCat(QuoteSome(names, 4), what));
}

}  // namespace

absl::Status Apply(const v1::Quantize& step, Workspace& workspace) {
  RETURN_IF_ERROR(CheckScheme(step));
  const int64_t side = Fp8BlockSide(step);
  ASSIGN_OR_RETURN(const std::vector<bool> chosen,
                   ChooseForQuantizing(step, workspace));
  std::vector<std::string> uneven;
  std::vector<std::string> stacked;
  bool any_quantized = false;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const Entry& entry = workspace.entries()[i];
    bool wanted = chosen[i] && entry.tensor.has_value();
    if (wanted) RETURN_IF_ERROR(RefuseQuantized(entry));
    if (entry.tensor.has_value() && entry.tensor->rank() == 3 &&
        (chosen[i] || step.pattern().empty()) &&
        absl::StrContains(entry.name, "experts.")) {
      stacked.push_back(entry.name);
    }
    wanted = wanted && entry.tensor->rank() == 2 &&
             entry.tensor->element_count() > 0;
    if (wanted && HasShortBlock(*entry.tensor, side)) {
      uneven.push_back(entry.name);
      wanted = !step.pattern().empty();
    }
    if (!wanted) {
      RETURN_IF_ERROR(workspace.Stage(entry, entry.name));
      continue;
    }
    absl::StatusOr<Encoding> encoding = Quantized(entry, side);
    if (!encoding.ok()) return StepFailure(encoding.status(), entry);
    // The largest magnitude behind each scale is kept.
    RETURN_IF_ERROR(AccountComputed(
        entry, encoding->parts[1].tensor.element_count() * sizeof(float),
        workspace));
    RETURN_IF_ERROR(workspace.StageEncoded(entry, *std::move(encoding)));
    any_quantized = true;
  }
  if (!any_quantized && uneven.empty()) {
    workspace.Warn(
        "nothing was quantized; give a pattern that chooses the weight "
        "matrices of linear layers");
  }
  WarnOfMatrices(
      std::move(uneven),
      absl::StrCat(" are not made of whole blocks of ", side,
                   step.pattern().empty()
                       ? ", and stay plain"
                       : ", which transformers misreads or refuses where it "
                         "dequantizes them, as on a CPU",
                   "; set a `block_size` that divides them, or use channel "
                   "scales"),
      workspace);
  WarnOfMatrices(std::move(stacked),
                 " hold several experts each, and stay plain; only matrices "
                 "are quantized",
                 workspace);
  return workspace.Commit();
}

}  // namespace loadstone::view
