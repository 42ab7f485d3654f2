#include "core/view/lora/adapter.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/regex/pattern.h"
#include "core/view/segments.h"
#include "core/view/steps/common.h"

namespace loadstone::view::lora {
namespace {

constexpr char kDiffusersConfigKey[] = "lora_adapter_metadata";

struct ComponentPrefix {
  absl::string_view prefix;
  absl::string_view component;
  bool is_flat = false;
};
constexpr ComponentPrefix kComponentPrefixes[] = {
    {"unet.", "unet"},
    {"transformer.", "transformer"},
    {"transformer_2.", "transformer_2"},
    {"transformer_ref.", "transformer_ref"},
    {"connectors.", "connectors"},
    {"text_encoder.", "text_encoder"},
    {"text_encoder_2.", "text_encoder_2"},
    {"text_encoder_3.", "text_encoder_3"},
    {"diffusion_model.", ""},
    {"lora_unet_", "unet", true},
    {"lora_transformer_", "transformer", true},
    {"lora_te_", "text_encoder", true},
    {"lora_te1_", "text_encoder", true},
    {"lora_te2_", "text_encoder_2", true},
    {"lora_te3_", "text_encoder_3", true}};

struct KeySuffix {
  absl::string_view suffix;
  const NamedTensor* Module::* field;
  // What the layer's name has in place of the suffix.
  absl::string_view kept = "";
  bool is_embedding = false;
};
// The first that matches counts.
constexpr KeySuffix kKeySuffixes[] = {
    {".lora_A.weight", &Module::down},
    {".lora_B.weight", &Module::up},
    {".lora_B.bias", &Module::bias},
    {".lora_embedding_A", &Module::down, "", true},
    {".lora_embedding_B", &Module::up, "", true},
    {".lora_magnitude_vector", &Module::magnitudes},
    {".lora_magnitude_vector.weight", &Module::magnitudes},
    // kohya's.
    {".lora_down.weight", &Module::down},
    {".lora_up.weight", &Module::up},
    {".alpha", &Module::alpha},
    // Those of diffusers, apart from PEFT's.
    {".lora.down.weight", &Module::down},
    {".lora.up.weight", &Module::up},
    {".lora_linear_layer.down.weight", &Module::down},
    {".lora_linear_layer.up.weight", &Module::up},
    {".processor.to_q_lora.down.weight", &Module::down, ".to_q"},
    {".processor.to_q_lora.up.weight", &Module::up, ".to_q"},
    {".processor.to_k_lora.down.weight", &Module::down, ".to_k"},
    {".processor.to_k_lora.up.weight", &Module::up, ".to_k"},
    {".processor.to_v_lora.down.weight", &Module::down, ".to_v"},
    {".processor.to_v_lora.up.weight", &Module::up, ".to_v"},
    {".processor.to_out_lora.down.weight", &Module::down, ".to_out.0"},
    {".processor.to_out_lora.up.weight", &Module::up, ".to_out.0"},
    // Its text encoders' attention layers went by the UNet's names.
    {".self_attn.to_q_lora.down.weight", &Module::down, ".self_attn.q_proj"},
    {".self_attn.to_q_lora.up.weight", &Module::up, ".self_attn.q_proj"},
    {".self_attn.to_k_lora.down.weight", &Module::down, ".self_attn.k_proj"},
    {".self_attn.to_k_lora.up.weight", &Module::up, ".self_attn.k_proj"},
    {".self_attn.to_v_lora.down.weight", &Module::down, ".self_attn.v_proj"},
    {".self_attn.to_v_lora.up.weight", &Module::up, ".self_attn.v_proj"},
    {".self_attn.to_out_lora.down.weight", &Module::down,
     ".self_attn.out_proj"},
    {".self_attn.to_out_lora.up.weight", &Module::up, ".self_attn.out_proj"}};

// The starts of segments that only LoRA's variants write, as LyCORIS does.
constexpr absl::string_view kVariantSegments[] = {
    "lora_", "dora_scale", "hada_", "lokr_", "oft_", "trainable_tokens_"};

// A stored name without what comes before the layer's name.
struct AdapterKey {
  absl::string_view component;
  bool is_flat = false;
  absl::string_view rest;
};

AdapterKey SplitKey(absl::string_view name, bool has_config) {
  // PEFT's names are the model's own, and may start as a component's do.
  if (absl::ConsumePrefix(&name, kPeftKeyPrefix) || has_config)
    return {.rest = name};
  for (const ComponentPrefix& known : kComponentPrefixes) {
    if (absl::ConsumePrefix(&name, known.prefix))
      return {known.component, known.is_flat, name};
  }
  return {.rest = name};
}

absl::Status ForEachChosen(
    const AdapterFiles& files, const v1::MergeLora& step,
    const Context& context,
    absl::FunctionRef<absl::Status(const NamedTensor&, const AdapterKey&)>
        visit) {
  ASSIGN_OR_RETURN(
      regex::Pattern pattern,
      regex::Pattern::Compile(step.adapter_pattern(), context.limits()));
  for (const auto tensors :
       {files.weights->tensors(), files.weights->unsupported()}) {
    for (const NamedTensor& stored : tensors) {
      RETURN_IF_ERROR(context.Check());
      AdapterKey key = SplitKey(stored.name, files.config != nullptr);
      // A file that names no component is for whichever the step names.
      if (key.component.empty()) key.component = step.component();
      ASSIGN_OR_RETURN(const bool matches, pattern.Matches(stored.name));
      if (matches &&
          (step.component().empty() || key.component == step.component())) {
        RETURN_IF_ERROR(visit(stored, key));
      }
    }
  }
  return absl::OkStatus();
}

// `name` without the segments that wrappers around a layer add.
std::string WithoutWrappers(absl::string_view name) {
  std::vector<absl::string_view> segments = Segments(name);
  std::erase_if(segments, [](absl::string_view segment) {
    return segment == "base_layer" || segment == "modules_to_save" ||
           segment == "original_module";
  });
  return absl::StrJoin(segments, ".");
}

bool IsInSavedModule(absl::string_view name, const PeftConfig& config) {
  // PEFT compares the ends of the names, even within a segment.
  for (absl::string_view module = ModuleOf(name); !module.empty();
       module = ModuleOf(module)) {
    for (const std::string& saved : config.modules_to_save) {
      if (absl::EndsWith(module, saved)) return true;
    }
  }
  return false;
}

template <typename... Parts>
absl::Status BadTensor(const NamedTensor& stored, const Parts&... parts) {
  return Error(reason::kFileMalformed, "the tensor ", Quote(stored.name), " ",
               parts...);
}

absl::Status CheckComplete(const Module& module, const Network& network) {
  const NamedTensor* any = nullptr;
  for (const NamedTensor* part :
       {module.alpha, module.magnitudes, module.bias, module.up, module.down}) {
    if (part == nullptr) continue;
    any = part;
    if (part != module.alpha && !IsFloat(part->tensor->dtype()))
      return BadTensor(*part, "does not hold floats; save the adapter again");
  }
  if (module.down == nullptr || module.up == nullptr) {
    return BadTensor(*any, "lacks its layer's factor ",
                     module.down == nullptr ? "A (down)" : "B (up)",
                     "; use the whole adapter");
  }
  for (const NamedTensor* factor : {module.down, module.up}) {
    if (factor->tensor->rank() >= 2 && factor->tensor->element_count() > 0)
      continue;
    return BadTensor(*factor, "has the shape ",
                     ShapeText(factor->tensor->shape()),
                     ", as when a model that is sharded for training is saved "
                     "without being gathered; save the adapter again");
  }
  if (module.alpha != nullptr && module.alpha->tensor->element_count() != 1)
    return BadTensor(*module.alpha,
                     "is not one number; save the adapter again");
  if (network.config &&
      network.config->use_dora != (module.magnitudes != nullptr)) {
    return BadTensor(*any, module.magnitudes ? "has a" : "has no",
                     " magnitude vector, against the config's 'use_dora'; use "
                     "the config that was saved with it");
  }
  return absl::OkStatus();
}

class AdapterParser {
 public:
  absl::Status ReadConfigs(const AdapterFiles& files, const Context& context) {
    const auto& metadata = files.weights->metadata();
    if (files.config != nullptr) {
      auto config = ReadPeftConfig(*files.config, context);
      RETURN_IF_ERROR(Annotate(config.status(), kAdapterConfigName));
      configs_[""] = *std::move(config);
    } else if (const auto found = metadata.find(kDiffusersConfigKey);
               found != metadata.end() && !found->second.empty()) {
      auto configs = ParseDiffusersConfigs(found->second, context);
      RETURN_IF_ERROR(Annotate(configs.status(), kDiffusersConfigKey));
      configs_ = *std::move(configs);
    }
    return absl::OkStatus();
  }

  absl::Status Add(const NamedTensor& stored, const AdapterKey& key) {
    if (!stored.tensor.has_value() || stored.encoding != nullptr) {
      return Error(reason::kTensorUnsupported, "the tensor ",
                   Quote(stored.name), " cannot be merged: ",
                   stored.encoding ? "it is quantised; export the adapter with "
                                     "--dequantize first"
                                   : stored.unsupported_reason);
    }
    Network& network = NetworkOf(std::string(key.component));
    if (!network.config && absl::StartsWith(stored.name, kPeftKeyPrefix)) {
      return Error(reason::kFileMissing, "its names are PEFT's, but the ",
                   kAdapterConfigName,
                   " that gives its scale is not beside it; name or upload the "
                   "folder that has both");
    }
    // Without its config, the tensor would be merged at a scale of 1.
    if (!network.config && !configs_.empty()) {
      return NotApplicable(
          "the tensor ", Quote(stored.name),
          " belongs to none of the "
          "components whose scales are in the file's metadata; set `component` "
          "(--lora-component) to one of them, such as ",
          Quote(configs_.begin()->first));
    }
    for (const KeySuffix& known : kKeySuffixes) {
      absl::string_view layer = key.rest;
      // With a config, "alpha" can only be a parameter of the model's own.
      if (known.field == &Module::alpha && network.config) continue;
      if (absl::ConsumeSuffix(&layer, known.suffix))
        return AddToModule(stored, key, layer, known, network);
    }
    return AddReplacement(stored, key, network);
  }

  Adapter Finish() { return std::move(adapter_); }

 private:
  Network& NetworkOf(const std::string& component) {
    const auto [found, added] = adapter_.try_emplace(component);
    if (added) {
      auto config = configs_.find(component);
      if (config == configs_.end()) config = configs_.find("");
      if (config != configs_.end()) found->second.config = config->second;
    }
    return found->second;
  }

  absl::Status AddToModule(const NamedTensor& stored, const AdapterKey& key,
                           absl::string_view layer, const KeySuffix& known,
                           Network& network) {
    // Adapters of several parameters of one layer differ in their wrappers.
    const auto [position, added] = positions_.try_emplace(
        absl::StrCat(key.component, " ", layer, known.kept),
        network.modules.size());
    if (added) {
      network.modules.push_back(
          {.name = absl::StrCat(WithoutWrappers(layer), known.kept),
           .is_flat = key.is_flat,
           .is_attention_output =
               absl::EndsWith(layer, ".base_layer.out_proj")});
    }
    Module& module = network.modules[position->second];
    if (const NamedTensor* other = module.*known.field) {
      return BadTensor(stored, "means the same as ", Quote(other->name),
                       "; keep one with `adapter_pattern`");
    }
    module.*known.field = &stored;
    module.is_embedding |= known.is_embedding;
    return absl::OkStatus();
  }

  static absl::Status AddReplacement(const NamedTensor& stored,
                                     const AdapterKey& key, Network& network) {
    const std::vector<absl::string_view> segments = Segments(key.rest);
    const auto is_of_variant = [](absl::string_view segment) {
      return segment == "diff" || segment == "diff_b" ||
             absl::c_any_of(kVariantSegments, [&](absl::string_view start) {
               return absl::StartsWith(segment, start);
             });
    };
    if (key.is_flat || absl::c_any_of(segments, is_of_variant)) {
      return Error(reason::kFormatUnsupported, "the tensor ",
                   Quote(stored.name),
                   " is no part of a plain LoRA; merge this adapter with the "
                   "library that trained it");
    }
    Replacement replacement = {WithoutWrappers(key.rest),
                               Replacement::Kind::kInPlace, &stored};
    if (absl::c_linear_search(segments, "original_module")) {
      replacement.kind = Replacement::Kind::kOriginal;
    } else if (network.config &&
               IsInSavedModule(replacement.name, *network.config)) {
      replacement.kind = Replacement::Kind::kSaved;
    }
    network.replacements.push_back(std::move(replacement));
    return absl::OkStatus();
  }

  std::map<std::string, PeftConfig> configs_;
  Adapter adapter_;
  // In its network's `modules`.
  absl::flat_hash_map<std::string, size_t> positions_;
};

}  // namespace

absl::StatusOr<Adapter> ParseAdapter(const AdapterFiles& files,
                                     const v1::MergeLora& step,
                                     const Context& context) {
  AdapterParser parser;
  RETURN_IF_ERROR(parser.ReadConfigs(files, context));
  RETURN_IF_ERROR(ForEachChosen(files, step, context,
                                [&](const auto& stored, const auto& key) {
                                  return parser.Add(stored, key);
                                }));
  Adapter adapter = parser.Finish();
  bool any_module = false;
  for (const auto& [component, network] : adapter) {
    for (const Module& module : network.modules) {
      RETURN_IF_ERROR(CheckComplete(module, network));
      any_module = true;
    }
  }
  if (any_module) return adapter;
  if (step.component().empty() && step.adapter_pattern().empty()) {
    return NotApplicable(
        "it has no LoRA factors, such as 'lora_A' or 'lora_down'; name the "
        "adapter, and not a whole model");
  }
  ASSIGN_OR_RETURN(const std::set<std::string> all,
                   ChosenComponents(files, v1::MergeLora(), context));
  return NotApplicable(
      "`component` and `adapter_pattern` choose none of its LoRA factors; ",
      all.contains("") ? "check them against its tensors' names"
                       : "its components are " + absl::StrJoin(all, ", "));
}

absl::StatusOr<std::set<std::string>> ChosenComponents(
    const AdapterFiles& files, const v1::MergeLora& step,
    const Context& context) {
  std::set<std::string> components;
  RETURN_IF_ERROR(
      ForEachChosen(files, step, context, [&](const auto&, const auto& key) {
        components.emplace(key.component);
        return absl::OkStatus();
      }));
  return components;
}

}  // namespace loadstone::view::lora
