#include "core/formats/quantized/companions.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace loadstone::quantized {
namespace {

// STEM + one of these scales STEM + one of kCodeSuffixes, as in FP8,
// compressed-tensors, ModelOpt, gpt-oss and ONNX Runtime's quantizer.
constexpr absl::string_view kScaleSuffixes[] = {
    "_scale",        "_scale_inv",  "_scale_2", "_scales",
    "_global_scale", "_zero_point", "_g_idx",   "_shape"};
constexpr absl::string_view kCodeSuffixes[] = {"", "_packed", "_blocks",
                                               "_quantized"};

// A module's tensor of one of these names scales its tensor of one of
// kCodeNames, as in GPTQ, AWQ, MLX, DeepSeek, 8-bit bitsandbytes, ComfyUI, HQQ
// and Quanto.
constexpr absl::string_view kScaleNames[] = {
    "scale", "scales",        "biases",        "qzeros",
    "g_idx", "qscale_weight", "SCB",           "scale_weight",
    "zero",  "_scale",        "weight_format", "pre_quant_scale"};
constexpr absl::string_view kCodeNames[] = {"weight", "qweight", "W_q",
                                            "_data"};

// 4-bit bitsandbytes adds these to the name of the codes, which it may label as
// any type.
constexpr absl::string_view kBitsAndBytesSuffixes[] = {
    ".absmax",
    ".quant_map",
    ".nested_absmax",
    ".nested_quant_map",
    ".quant_state.bitsandbytes__nf4",
    ".quant_state.bitsandbytes__fp4"};

class CodeFinder {
 public:
  explicit CodeFinder(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {}

  // The codes that a tensor of this name would scale, or null.
  const NamedTensor* ScaledBy(absl::string_view name) {
    for (const absl::string_view suffix : kBitsAndBytesSuffixes) {
      if (absl::ConsumeSuffix(&name, suffix)) return Find(name);
    }
    const absl::string_view last = name.substr(name.rfind('.') + 1);
    if (absl::c_linear_search(kScaleNames, last)) {
      return FindCodes(absl::StripSuffix(name, last), kCodeNames);
    }
    for (const absl::string_view suffix : kScaleSuffixes) {
      if (!absl::EndsWith(name, suffix)) continue;
      const NamedTensor* codes =
          FindCodes(absl::StripSuffix(name, suffix), kCodeSuffixes);
      if (codes != nullptr) return codes;
    }
    return nullptr;
  }

 private:
  const NamedTensor* Find(absl::string_view name) {
    // Most models never get here, and are spared the index.
    if (!std::exchange(is_indexed_, true)) {
      for (const NamedTensor& named : checkpoint_.tensors) {
        if (named.tensor.has_value() && named.encoding == nullptr) {
          by_name_[named.name] = &named;
        }
      }
    }
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  // A plain model may have a `scale` too, but beside no weight of these types.
  const NamedTensor* FindCodes(absl::string_view stem,
                               absl::Span<const absl::string_view> endings) {
    for (const absl::string_view ending : endings) {
      const NamedTensor* named = Find(absl::StrCat(stem, ending));
      if (named == nullptr) continue;
      const DataType type = named->tensor->dtype();
      if (IsInteger(type) || (IsFloat(type) && BitWidth(type) < 16)) {
        return named;
      }
    }
    return nullptr;
  }

  const Checkpoint& checkpoint_;
  bool is_indexed_ = false;
  absl::flat_hash_map<absl::string_view, const NamedTensor*> by_name_;
};

}  // namespace

std::vector<QuantizedWeight> FindQuantizedWeights(
    const Checkpoint& checkpoint) {
  CodeFinder finder(checkpoint);
  std::vector<QuantizedWeight> weights;
  absl::flat_hash_map<const NamedTensor*, size_t> positions;
  for (const NamedTensor& named : checkpoint.tensors) {
    if (!named.tensor.has_value() || named.encoding != nullptr) continue;
    const NamedTensor* codes = finder.ScaledBy(named.name);
    if (codes == nullptr) continue;
    const auto [place, is_new] = positions.try_emplace(codes, weights.size());
    if (is_new) weights.push_back({.codes = codes});
    weights[place->second].companions.push_back(&named);
  }
  return weights;
}

}  // namespace loadstone::quantized
