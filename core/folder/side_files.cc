#include "core/folder/side_files.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/formats/reader.h"
#include "core/io/folder.h"

namespace loadstone {
namespace {

constexpr const char* kWellKnownNames[] = {
    // Configs.
    "config.json",
    "generation_config.json",
    "adapter_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "video_preprocessor_config.json",
    "audio_tokenizer_config.json",
    "scheduler_config.json",
    "model_index.json",
    "modules.json",
    "config_sentence_transformers.json",
    "sentence_*_config.json",
    "open_clip_config.json",
    "quantize_config.json",
    "quantization_config.json",
    "quant_config.json",
    "hf_quant_config.json",
    // Tokenizers.
    "tokenizer.json",
    "tokenizer_config.json",
    "tokenizer.model",
    "tokenizer.model.v[0-9]",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "vocab.txt",
    "merges.txt",
    "normalizer.json",
    "bpe.codes",
    "spiece.model",
    "sentencepiece.model",
    "sentencepiece.bpe.model",
    "spm.model",
    "source.spm",
    "target.spm",
    "tekken.json",
    "tiktoken.model",
    "*.tiktoken",
    // Templates.
    "chat_template.jinja",
    "chat_template.json",
    "additional_chat_templates/*.jinja",
    // Model cards and terms.
    "README.md",
    "LICENSE",
    "LICENSE.md",
    "LICENSE.txt",
    "NOTICE",
    "NOTICE.txt",
    "USE_POLICY.md",
};

// Weights that a folder's model is not chosen from. Served beside a view, they
// would be the original under another name.
constexpr absl::string_view kOtherWeightExtensions[] = {
    ".h5",        ".keras", ".msgpack", ".ot",  ".gguf", ".tflite", ".pb",
    ".onnx_data", ".data",  ".npz",     ".npy", ".nemo", ".distcp"};

// Without what marks a copy or a piece of a file, as in "last.ckpt.bak",
// "model.safetensors.1" and "model.onnx_data_2".
absl::string_view WithoutCopySuffix(absl::string_view path) {
  path = path.substr(0, path.find_last_not_of("0123456789._-~") + 1);
  for (const absl::string_view suffix :
       {".bak", ".backup", ".old", ".orig", ".tmp", ".temp", ".part",
        ".partial", ".incomplete"}) {
    if (absl::ConsumeSuffix(&path, suffix)) break;
  }
  return path;
}

bool HasWeightsExtension(absl::string_view path) {
  return HasModelExtension(path) ||
         absl::c_any_of(kOtherWeightExtensions,
                        [path](absl::string_view extension) {
                          return absl::EndsWithIgnoreCase(path, extension);
                        });
}

bool HoldsWeights(absl::string_view path) {
  return HasWeightsExtension(path) ||
         HasWeightsExtension(WithoutCopySuffix(path));
}

}  // namespace

bool SideFileRule::Serves(absl::string_view path) const {
  const bool hidden =
      absl::StartsWith(path, ".") || absl::StrContains(path, "/.");
  if (hidden) return false;
  const bool holds_weights = HoldsWeights(path);
  const auto matches = [&,
                        name = std::string(path)](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), FNM_PATHNAME) == 0 &&
           (!holds_weights || HoldsWeights(pattern));
  };
  return (any_name && !holds_weights) ||
         absl::c_any_of(kWellKnownNames, matches) ||
         absl::c_any_of(patterns, matches);
}

bool SideFileRule::ServesLink(absl::string_view path,
                              absl::string_view target) const {
  // DVC's names are the shortest: an MD5 without its first byte.
  constexpr int kFewestDigits = 30;
  const auto digest = std::search_n(
      target.begin(), target.end(), kFewestDigits, true,
      [](char letter, bool) { return absl::ascii_isxdigit(letter); });
  return target.empty() || digest != target.end() ||
         Serves(JoinPath(ParentPath(path), target));
}

}  // namespace loadstone
