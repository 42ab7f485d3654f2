#include "core/formats/quantized/recognize.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/formats/quantized/schemes.h"
#include "core/tensor/quantized/regroup.h"

namespace loadstone::quantized {
namespace {

constexpr size_t kMostRefusalBytes = 512;

// The architectures whose layers of these names are Conv1D, which holds its
// weight as [inputs, outputs].
constexpr absl::string_view kConv1dModels[] = {
    "gpt2", "openai-gpt", "imagegpt", "decision_transformer",
    "clvp", "jais",       "btlm"};
constexpr absl::string_view kConv1dLayers[] = {"c_attn", "q_attn", "c_proj",
                                               "c_fc", "c_fc2"};

// Whether the tensor has a type and a rank that codes have.
bool MayHoldCodes(const NamedTensor& named) {
  if (!named.tensor || named.encoding || named.tensor->rank() < 2) return false;
  const DataType dtype = named.tensor->dtype();
  return IsInteger(dtype) ? BitWidth(dtype) <= 32
                          : IsFloat(dtype) && BitWidth(dtype) < 16;
}

// Adds the codes that have no companion by any name that we know. Where the
// method is known, they are told from masks and tables by their name or type.
void AddBareCodes(const Checkpoint& checkpoint, bool is_method_known,
                  std::vector<QuantizedWeight>& weights) {
  absl::flat_hash_set<const NamedTensor*> claimed;
  for (const QuantizedWeight& weight : weights) {
    claimed.insert(weight.codes);
    claimed.insert(weight.companions.begin(), weight.companions.end());
  }
  for (const NamedTensor& named : checkpoint.tensors) {
    if (!MayHoldCodes(named) || claimed.contains(&named)) continue;
    QuantizedWeight bare{.codes = &named};
    if (!is_method_known || IsFloat(named.tensor->dtype()) ||
        !Layer(bare).IsNamed("")) {
      weights.push_back(std::move(bare));
    }
  }
}

// With no config, only the schemes whose tensors say everything are decoded.
absl::Status RecognizeByTensors(Layer& layer, ShapeRecords& records) {
  if (layer.Own(".absmax") != nullptr || layer.Sibling("SCB") != nullptr) {
    return RecognizeBitsAndBytes(layer, records);
  }
  if (layer.IsNamed("_blocks")) return RecognizeMxfp4(layer);
  if (absl::c_linear_search(kFp8Types, layer.codes().tensor->dtype())) {
    return (*Fp8Recognizer(Settings()))(layer);
  }
  return Undecodable(
      "no config says how it is quantized, and its tensors do not show it; "
      "open or upload the model's whole folder, with its config.json");
}

absl::StatusOr<Recognizer> RecognizerOf(const QuantizationConfig& config,
                                        ShapeRecords& records) {
  const std::string& method = config.method;
  const Settings& settings = config.settings;
  if (!config.fault.empty()) return Undecodable(config.fault);
  if (method.empty()) {
    return [&](Layer& layer) { return RecognizeByTensors(layer, records); };
  }
  if (method == "fp8" || method == "fbgemm_fp8" || method == "mxfp8") {
    return Fp8Recognizer(settings);
  }
  if (method == "compressed-tensors") {
    return CompressedTensorsRecognizer(settings, records);
  }
  if (method == "bitsandbytes") {
    return [&](Layer& layer) { return RecognizeBitsAndBytes(layer, records); };
  }
  if (method == "gptq") return GptqRecognizer(settings);
  if (method == "awq") return AwqRecognizer(settings);
  if (method == "mxfp4") return Recognizer(RecognizeMxfp4);
  if (method == "modelopt") return ModelOptRecognizer(settings);
  if (method == "mlx") return MlxRecognizer(settings);
  return Undecodable("the quantization method ", Quote(method),
                     " is not supported; dequantize the model with the library "
                     "that wrote it");
}

// bitsandbytes and GPTQ quantise a Conv1D as the Linear that it amounts to.
absl::Status UndoConv1dTranspose(Layer& layer,
                                 const QuantizationConfig& config) {
  const absl::string_view module = layer.module();
  const std::string& scheme = layer.encoding.scheme;
  if (!absl::c_linear_search(kConv1dLayers,
                             module.substr(module.rfind('.') + 1)) ||
      layer.encoding.shape.size() != 2 ||
      (scheme != "gptq" && !absl::StartsWith(scheme, "bitsandbytes"))) {
    return absl::OkStatus();
  }
  if (config.model_type.empty()) {
    return Undecodable(
        "it may be a Conv1D, which is stored transposed, and no model_type "
        "says; open the model with its config.json");
  }
  if (absl::c_linear_search(kConv1dModels, config.model_type)) {
    layer.encoding = TransposeEncoding(std::move(layer.encoding));
  }
  return absl::OkStatus();
}

absl::Status RecognizeLayer(Layer& layer, const Recognizer& recognizer,
                            const QuantizationConfig& config) {
  RETURN_IF_ERROR(recognizer(layer));
  if (const auto unused = layer.Unused(); !unused.empty()) {
    return Undecodable(Quote(unused[0]->name),
                       " lies beside it, and has no meaning in its scheme");
  }
  return UndoConv1dTranspose(layer, config);
}

// Keeps the tensors together for the steps, though nothing can decode them.
void Refuse(const QuantizedWeight& weight, absl::string_view why,
            Encoding& encoding) {
  encoding.refusal = Abbreviate(why, kMostRefusalBytes);
  encoding.shape.clear();
  encoding.decode = nullptr;
  encoding.parts = {{weight.codes->name, *weight.codes->tensor}};
  for (const NamedTensor* companion : weight.companions) {
    encoding.parts.push_back(
        {companion->name, *companion->tensor, Role::kFactors});
  }
}

// The scales of layers' inputs and outputs, by the name of the plain weight.
using ActivationScales =
    absl::flat_hash_map<std::string, std::vector<const NamedTensor*>>;

ActivationScales FindActivationScales(const Checkpoint& checkpoint) {
  ActivationScales found;
  for (const NamedTensor& named : checkpoint.tensors) {
    const absl::string_view ending = ActivationScaleEnding(named.name);
    // Those of the attention cache belong to no weight, though ModelOpt keeps
    // them in k_proj and v_proj.
    if (ending.empty() || absl::StrContains("qkv", ending[0]) ||
        !named.tensor.has_value()) {
      continue;
    }
    // "fc.input_scale" belongs to "fc.weight", and "up_input_scale" to "up".
    std::string weight =
        named.name.substr(0, named.name.size() - ending.size());
    if (absl::EndsWith(weight, "_")) {
      weight.pop_back();
    } else {
      weight += "weight";
    }
    found[weight].push_back(&named);
  }
  return found;
}

}  // namespace

absl::Status RecognizeEncodings(Checkpoint& checkpoint, const Folder* folder,
                                absl::string_view path,
                                const Context& context) {
  std::vector<QuantizedWeight> weights = FindQuantizedWeights(checkpoint);
  if (weights.empty() && absl::c_none_of(checkpoint.tensors, MayHoldCodes)) {
    return absl::OkStatus();
  }
  QuantizationConfig config;
  if (folder != nullptr) {
    // Most models without scales are plain ones that have an integer table, and
    // each file that is sought costs every call to a bucket a request.
    ASSIGN_OR_RETURN(
        config, ReadQuantizationConfig(
                    *folder, path, /*other_files=*/!weights.empty(), context));
  }
  ShapeRecords records(context);
  const absl::StatusOr<Recognizer> recognizer = RecognizerOf(config, records);
  if (!config.method.empty()) {
    AddBareCodes(checkpoint, recognizer.ok(), weights);
  }
  const ActivationScales activations = FindActivationScales(checkpoint);
  for (const QuantizedWeight& weight : weights) {
    RETURN_IF_ERROR(context.Check());
    Layer layer(weight);
    Encoding& encoding = layer.encoding;
    encoding.scheme = config.method.empty() ? "unknown" : config.method;
    const absl::Status status = recognizer.ok()
                                    ? RecognizeLayer(layer, *recognizer, config)
                                    : recognizer.status();
    if (HasReason(status, reason::kTensorUnsupported) ||
        HasReason(status, reason::kValueOutOfRange)) {
      Refuse(weight, status.message(), encoding);
    } else {
      RETURN_IF_ERROR(status);
    }
    if (const auto own = activations.find(layer.plain_name());
        own != activations.end()) {
      for (const NamedTensor* scale : own->second) {
        encoding.parts.push_back(
            {scale->name, *scale->tensor, Role::kActivationScale});
        // A stack of experts may have one for each.
        const Shape& shape = scale->tensor->shape();
        if (encoding.shape.size() == 3 && !shape.empty() &&
            shape[0] == encoding.shape[0]) {
          encoding.parts.back().axes.resize(shape.size());
          encoding.parts.back().axes[0] = SharedBy(0, 1);
        }
      }
    }
    checkpoint.tensors[weight.codes - checkpoint.tensors.data()].encoding =
        std::make_shared<const Encoding>(std::move(encoding));
  }
  return absl::OkStatus();
}

}  // namespace loadstone::quantized
