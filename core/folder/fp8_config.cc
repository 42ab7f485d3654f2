// The two configs are transformers' FineGrainedFP8Config, and the preset
// FP8_DYNAMIC of compressed-tensors.

#include "core/folder/fp8_config.h"

#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/json.h"
#include "core/tensor/encoding.h"
#include "core/tensor/fp8_quantization.h"

namespace loadstone {
namespace {

constexpr char kBlockConfig[] = R"({
    "quant_method": "fp8",
    "fmt": "e4m3",
    "activation_scheme": "dynamic",
    "weight_block_size": [$1, $1],
    "modules_to_not_convert": [$0]
  })";

constexpr char kRowConfig[] = R"({
    "quant_method": "compressed-tensors",
    "format": "float-quantized",
    "quantization_status": "compressed",
    "config_groups": {
      "group_0": {
        "targets": ["Linear"],
        "format": "float-quantized",
        "weights": {"type": "float", "num_bits": 8, "strategy": "channel", "symmetric": true, "dynamic": false},
        "input_activations": {"type": "float", "num_bits": 8, "strategy": "token", "symmetric": true, "dynamic": true}
      }
    },
    "ignore": [$0]
  })";

// Output layers that transformers ties to the embedding. Checkpoints leave them
// out, and a linear layer that the config does not list is taken for quantised.
constexpr absl::string_view kTiedOutputLayers[] = {
    "lm_head", "lm_head.decoder", "cls.predictions.decoder", "proj_out"};

using ModuleSet = std::set<std::string>;

bool AnyStartsWith(const ModuleSet& modules, const std::string& prefix) {
  const auto next = modules.lower_bound(prefix);
  return next != modules.end() && absl::StartsWith(*next, prefix);
}

std::string Reversed(absl::string_view text) {
  return {text.rbegin(), text.rend()};
}

// The name up to "experts", if the tensor lies below such a module.
// transformers loads all of a layer's experts into that one.
absl::string_view ExpertsOf(absl::string_view name) {
  constexpr absl::string_view kExperts = ".experts.";
  const size_t start = name.find(kExperts);
  if (start == absl::string_view::npos) return "";
  return name.substr(0, start + kExperts.size() - 1);
}

// The modules that may be linear layers or experts, and are not quantised.
ModuleSet PlainModules(absl::Span<const NamedTensor> tensors,
                       const ModuleSet& quantized) {
  ModuleSet plain;
  for (const absl::string_view name : kTiedOutputLayers) plain.emplace(name);
  for (const NamedTensor& named : tensors) {
    if (named.tensor->rank() < 2) continue;
    const std::string experts(ExpertsOf(named.name));
    if (!experts.empty() && !AnyStartsWith(quantized, experts + ".")) {
      plain.insert(experts);
    }
    absl::string_view module = named.name;
    if (named.tensor->rank() == 2 && absl::ConsumeSuffix(&module, ".weight")) {
      plain.emplace(module);
    }
  }
  for (const std::string& module : quantized) plain.erase(module);
  return plain;
}

// For the method "fp8", an entry is a regular expression for a module and all
// below it, and also the plain end of any module's name. Other loaders take it
// for a name, so it stays one wherever that means the same.
std::string AsExactEntry(const std::string& module, const ModuleSet& quantized,
                         const ModuleSet& reversed_quantized) {
  std::string escaped;
  for (const char c : module) {
    if (absl::ascii_ispunct(c) && c != '.' && c != '_' && c != '-') {
      escaped += '\\';
    }
    escaped += c;
  }
  const bool covers_others =
      AnyStartsWith(quantized, module + ".") ||
      AnyStartsWith(reversed_quantized, Reversed(module));
  return covers_others ? escaped + "$" : escaped;
}

// Whether `codes` and `scales` have the type and shapes that the config states.
bool SuitsConfig(const LazyTensor& codes, const LazyTensor& scales,
                 int64_t side) {
  if (codes.dtype() != DATA_TYPE_F8_E4M3 || codes.rank() < 2) return false;
  Shape grid = codes.shape();
  if (side == 0) {
    grid.back() = 1;
  } else {
    for (int64_t& extent : absl::MakeSpan(grid).last(2)) {
      extent = static_cast<int64_t>(CeilDivide(extent, side));
    }
  }
  return scales.shape() == grid;
}

}  // namespace

absl::StatusOr<std::string> MakeFp8Config(absl::Span<const NamedTensor> tensors,
                                          int64_t side) {
  absl::flat_hash_map<absl::string_view, const LazyTensor*> by_name;
  for (const NamedTensor& named : tensors) by_name[named.name] = &*named.tensor;
  const char* const suffix = side == 0 ? kRowScalesSuffix : kBlockScalesSuffix;
  ModuleSet quantized;
  ModuleSet reversed_quantized;
  for (const NamedTensor& named : tensors) {
    if (named.encoding == nullptr) continue;
    const auto scales = by_name.find(named.name + suffix);
    if (named.encoding->parts.size() != 2 || scales == by_name.end() ||
        !SuitsConfig(*named.tensor, *scales->second, side)) {
      return Error(reason::kStepNotApplicable,
                   "a folder's config states one quantization, that of the "
                   "last Quantize step, but ",
                   Quote(named.name), " has no such scales in ",
                   Quote(named.name + suffix),
                   "; dequantize other weights first, and keep each weight's "
                   "scales beside it");
    }
    const absl::string_view module = absl::StripSuffix(named.name, ".weight");
    quantized.emplace(module);
    reversed_quantized.insert(Reversed(module));
  }
  if (quantized.empty()) return "";

  std::vector<std::string> entries;
  for (const std::string& module : PlainModules(tensors, quantized)) {
    entries.push_back(JsonString(
        side == 0 ? module
                  : AsExactEntry(module, quantized, reversed_quantized)));
  }
  const std::string list = absl::StrJoin(entries, ", ");
  return side == 0 ? absl::Substitute(kRowConfig, list)
                   : absl::Substitute(kBlockConfig, list, side);
}

}  // namespace loadstone
