#ifndef LOADSTONE_CORE_VIEW_LORA_PEFT_CONFIG_H_
#define LOADSTONE_CORE_VIEW_LORA_PEFT_CONFIG_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"

namespace loadstone::view::lora {

// The options of PEFT's LoraConfig that bear on a merge, with its defaults.
struct PeftConfig {
  // Regular expressions over modules' names. The first that matches wins.
  using Overrides = std::vector<std::pair<std::string, double>>;

  double rank = 8;
  double alpha = 8;
  Overrides rank_pattern;
  Overrides alpha_pattern;
  bool use_rslora = false;
  bool use_dora = false;
  bool fan_in_fan_out = false;
  bool ensure_weight_tying = false;
  std::vector<std::string> modules_to_save;
  std::vector<std::string> target_parameters;
  // Whether it was trained on a model that has an "lm_head".
  bool is_language_model = false;
  // Releases before 0.22 applied the output projection's adapter in a
  // MultiheadAttention twice, and so trained it for that.
  bool doubles_attention_output = true;
};

// FORMAT_UNSUPPORTED names an option that makes the merge more than a sum.
// FILE_MALFORMED, LIMIT_EXCEEDED.
absl::StatusOr<PeftConfig> ReadPeftConfig(const ByteFile& file,
                                          const Context& context);

// The same for the configs that diffusers keeps in a file's metadata, by the
// component that each is for. That is empty in a file of one model.
absl::StatusOr<std::map<std::string, PeftConfig>> ParseDiffusersConfigs(
    const std::string& json, const Context& context);

}  // namespace loadstone::view::lora

#endif  // LOADSTONE_CORE_VIEW_LORA_PEFT_CONFIG_H_
