#include "core/view/lora/peft_config.h"

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/json.h"
#include "core/view/segments.h"
#include "re2/re2.h"

namespace loadstone::view::lora {
namespace {

using JsonValue = simdjson::dom::element;

constexpr Limit kMaxAdapterConfigBytes{"max-adapter-config-bytes", 4 * kMiB};
// Each of the adapter's tensors is compared with every name in such a list.
constexpr Limit kMaxListedModules{"max-adapter-listed-modules", 1024};

// With any of these set, the adapted model is not the base plus a product.
constexpr absl::string_view kRefusedOptions[] = {"alora_invocation_tokens",
                                                 "arrow_config",
                                                 "kasa_config",
                                                 "layer_replication",
                                                 "trainable_token_indices",
                                                 "use_bdlora",
                                                 "use_qalora"};
// The values of init_lora_weights that leave the base as it is.
constexpr absl::string_view kHarmlessInits[] = {"eva", "gaussian", "mica",
                                                "nora", "orthogonal"};

absl::Status WrongType(absl::string_view key, absl::string_view wanted) {
  return Error(reason::kFileMalformed, "the option ", Quote(key), " is not ",
               wanted, "; save the adapter again");
}

absl::Status RefusedOption(absl::string_view key, JsonValue value,
                           absl::string_view why) {
  return Error(reason::kFormatUnsupported, "the option ", Quote(key), " is ",
               Quote(simdjson::minify(value)), ", ", why,
               "; merge this adapter with PEFT");
}

template <typename T>
absl::Status ReadOption(absl::string_view key, JsonValue value,
                        absl::string_view wanted, T& out) {
  return value.get(out) == simdjson::SUCCESS ? absl::OkStatus()
                                             : WrongType(key, wanted);
}

absl::Status ReadOverrides(absl::string_view key, JsonValue value,
                           PeftConfig::Overrides& out) {
  constexpr char kWanted[] = "a map from patterns to numbers";
  simdjson::dom::object patterns;
  RETURN_IF_ERROR(ReadOption(key, value, kWanted, patterns));
  for (const auto field : patterns) {
    RETURN_IF_ERROR(
        ReadOption(key, field.value, kWanted,
                   out.emplace_back(std::string(field.key), 0).second));
  }
  return absl::OkStatus();
}

absl::Status ReadModuleList(absl::string_view key, JsonValue value,
                            std::vector<std::string>& out) {
  constexpr char kWanted[] = "a list of names";
  simdjson::dom::array names;
  RETURN_IF_ERROR(ReadOption(key, value, kWanted, names));
  for (const JsonValue item : names) {
    std::string_view name;
    RETURN_IF_ERROR(ReadOption(key, item, kWanted, name));
    out.emplace_back(name);
    RETURN_IF_ERROR(kMaxListedModules.Check(
        out.size(), absl::StrCat("the length of ", Quote(key))));
  }
  return absl::OkStatus();
}

// Empty if `value` is no string.
absl::string_view TextOf(simdjson::simdjson_result<JsonValue> value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? AbslView(text) : "";
}

bool DoublesAttentionOutput(absl::string_view version) {
  int minor = 0;
  int patch = 0;
  if (!RE2::PartialMatch(std::string(version), R"(^0\.(\d+)\.(\d+))", &minor,
                         &patch)) {
    return version.empty();
  }
  // The development versions of 0.22 were numbered 0.21.1 and up.
  const bool mended = minor >= 22 || (minor == 21 && patch >= 1 &&
                                      absl::StrContains(version, "dev"));
  return !mended;
}

absl::Status CheckPlainSum(absl::string_view key, JsonValue value) {
  if (key == "peft_type" && TextOf(JsonValue(value)) != "LORA")
    return RefusedOption(key, value, "and only LORA is a plain sum");
  if (key == "init_lora_weights" && !value.is_bool() &&
      !absl::c_linear_search(kHarmlessInits,
                             absl::AsciiStrToLower(TextOf(JsonValue(value))))) {
    return RefusedOption(key, value,
                         "which alters the base model before training");
  }
  if (!absl::c_linear_search(kRefusedOptions, key)) return absl::OkStatus();
  const std::string text = simdjson::minify(value);
  return text == "false" || text == "[]" || text == "{}"
             ? absl::OkStatus()
             : RefusedOption(key, value, "which is more than a sum");
}

absl::Status SetOption(absl::string_view key, JsonValue value,
                       PeftConfig& config) {
  constexpr char kFlag[] = "true or false";
  if (value.is_null()) return absl::OkStatus();
  if (key == "r") return ReadOption(key, value, "a number", config.rank);
  if (key == "lora_alpha")
    return ReadOption(key, value, "a number", config.alpha);
  if (key == "rank_pattern")
    return ReadOverrides(key, value, config.rank_pattern);
  if (key == "alpha_pattern")
    return ReadOverrides(key, value, config.alpha_pattern);
  if (key == "use_rslora")
    return ReadOption(key, value, kFlag, config.use_rslora);
  if (key == "use_dora") return ReadOption(key, value, kFlag, config.use_dora);
  if (key == "fan_in_fan_out")
    return ReadOption(key, value, kFlag, config.fan_in_fan_out);
  if (key == "ensure_weight_tying")
    return ReadOption(key, value, kFlag, config.ensure_weight_tying);
  if (key == "modules_to_save")
    return ReadModuleList(key, value, config.modules_to_save);
  if (key == "target_parameters")
    return ReadModuleList(key, value, config.target_parameters);
  if (key == "peft_version") {
    config.doubles_attention_output =
        DoublesAttentionOutput(TextOf(JsonValue(value)));
  } else if (key == "task_type") {
    config.is_language_model |= absl::EndsWith(TextOf(JsonValue(value)), "_LM");
  } else if (key == "auto_mapping") {
    const absl::string_view model = TextOf(value["base_model_class"]);
    config.is_language_model |= absl::EndsWith(model, "ForCausalLM") ||
                                absl::EndsWith(model, "LMHeadModel");
  }
  return CheckPlainSum(key, value);
}

absl::StatusOr<simdjson::dom::object> ReadOptions(const ByteFile& file,
                                                  simdjson::dom::parser& parser,
                                                  const Context& context) {
  RETURN_IF_ERROR(
      kMaxAdapterConfigBytes.Check(file.size(), "the size of the config"));
  // Editors on Windows may start a file with a byte order mark.
  constexpr absl::string_view kMark = "\xef\xbb\xbf";
  ASSIGN_OR_RETURN(
      const std::string start,
      file.ReadString(0, std::min<uint64_t>(file.size(), kMark.size()),
                      context));
  const uint64_t offset = start == kMark ? kMark.size() : 0;
  return ReadJsonObject(file, offset, file.size() - offset, "the config",
                        parser, context);
}

}  // namespace

absl::StatusOr<PeftConfig> ReadPeftConfig(const ByteFile& file,
                                          const Context& context) {
  simdjson::dom::parser parser;
  ASSIGN_OR_RETURN(const simdjson::dom::object options,
                   ReadOptions(file, parser, context));
  // Another method's options may have these names and other meanings.
  JsonValue type;
  if (options["peft_type"].get(type) != simdjson::SUCCESS) {
    return Error(reason::kFileMalformed,
                 "it has no 'peft_type'; use the config that PEFT saved");
  }
  RETURN_IF_ERROR(CheckPlainSum("peft_type", type));
  PeftConfig config;
  for (const auto field : options)
    RETURN_IF_ERROR(SetOption(AbslView(field.key), field.value, config));
  return config;
}

absl::StatusOr<std::map<std::string, PeftConfig>> ParseDiffusersConfigs(
    const std::string& json, const Context& context) {
  simdjson::dom::parser parser;
  ASSIGN_OR_RETURN(
      const simdjson::dom::object options,
      ReadOptions(*MakeMemoryFile("metadata", json), parser, context));
  std::map<std::string, PeftConfig> configs;
  for (const auto field : options) {
    const absl::string_view key = AbslView(field.key);
    RETURN_IF_ERROR(context.Check());
    RETURN_IF_ERROR(SetOption(LastSegment(key), field.value,
                              configs[std::string(ModuleOf(key))]));
  }
  return configs;
}

}  // namespace loadstone::view::lora
