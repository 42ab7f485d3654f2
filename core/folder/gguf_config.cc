#include "core/folder/gguf_config.h"

#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/little_endian.h"
#include "core/formats/common/number_text.h"
#include "core/tensor/fill.h"

namespace loadstone {
namespace {

template <typename... Parts>
absl::Status NoConfig(const Parts&... cause) {
  return Error(reason::kExportUnsupported,
               "no config.json was made from the GGUF metadata, since ",
               cause..., "; put the original model's beside the file");
}

const NamedTensor* FindNamed(absl::Span<const NamedTensor> tensors,
                             absl::string_view name) {
  const auto found = absl::c_find_if(
      tensors, [name](const NamedTensor& named) { return named.name == name; });
  return found == tensors.end() ? nullptr : &*found;
}

// Every value is parsed and written anew, so no text of the file's gets into
// the JSON. Defaults are llama.cpp's.
class LlamaConfigWriter {
 public:
  LlamaConfigWriter(const std::map<std::string, std::string>& metadata,
                    absl::Span<const NamedTensor> stored,
                    const Context& context)
      : metadata_(metadata), stored_(stored), context_(context) {}

  absl::StatusOr<std::string> Write() {
    if (Text("general.architecture") != "llama")
      return NoConfig("its architecture is not 'llama'");
    ASSIGN_OR_RETURN(const uint32_t experts, Count("llama.expert_count", 0));
    if (experts > 0) return NoConfig("it is a mixture of experts");
    Add("architectures", R"(["LlamaForCausalLM"])");
    Add("model_type", R"("llama")");
    RETURN_IF_ERROR(AddSizes());
    ASSIGN_OR_RETURN(const double epsilon,
                     Real("llama.attention.layer_norm_rms_epsilon"));
    Add("rms_norm_eps", FloatText(epsilon));
    RETURN_IF_ERROR(AddRotary());
    AddFlag("tie_word_embeddings", !Has("output.weight"));
    AddFlag("attention_bias", Has("blk.0.attn_q.bias"));
    AddFlag("mlp_bias", Has("blk.0.ffn_up.bias"));
    AddToken("bos_token_id", "tokenizer.ggml.bos_token_id");
    AddToken("eos_token_id", "tokenizer.ggml.eos_token_id");
    AddToken("pad_token_id", "tokenizer.ggml.padding_token_id");
    return absl::StrCat("{\n", absl::StrJoin(lines_, ",\n"), "\n}\n");
  }

 private:
  absl::Status AddSizes() {
    const NamedTensor* embedding = FindNamed(stored_, "token_embd.weight");
    if (embedding == nullptr || embedding->tensor->rank() != 2)
      return NoConfig("it has no matrix 'token_embd.weight'");
    vocabulary_ = embedding->tensor->shape()[0];
    ASSIGN_OR_RETURN(const uint32_t width, Count("llama.embedding_length"));
    ASSIGN_OR_RETURN(const uint32_t inner, Count("llama.feed_forward_length"));
    ASSIGN_OR_RETURN(const uint32_t layers, Count("llama.block_count"));
    ASSIGN_OR_RETURN(const uint32_t heads, Count("llama.attention.head_count"));
    if (heads == 0) return NoConfig("it has no attention heads");
    ASSIGN_OR_RETURN(const uint32_t key_heads,
                     Count("llama.attention.head_count_kv", heads));
    ASSIGN_OR_RETURN(head_size_,
                     Count("llama.attention.key_length", width / heads));
    ASSIGN_OR_RETURN(positions_, Count("llama.context_length"));
    Add("vocab_size", vocabulary_);
    Add("hidden_size", width);
    Add("intermediate_size", inner);
    Add("num_hidden_layers", layers);
    Add("num_attention_heads", heads);
    Add("num_key_value_heads", key_heads);
    Add("head_dim", head_size_);
    Add("max_position_embeddings", positions_);
    return absl::OkStatus();
  }

  absl::Status AddRotary() {
    ASSIGN_OR_RETURN(const uint32_t rotated,
                     Count("llama.rope.dimension_count", head_size_));
    if (rotated != head_size_)
      return NoConfig("it rotates only part of each head");
    ASSIGN_OR_RETURN(const double base, Real("llama.rope.freq_base", 10'000));
    Add("rope_theta", FloatText(base));

    ASSIGN_OR_RETURN(const double older, Real("llama.rope.scale_linear", 1));
    ASSIGN_OR_RETURN(const double factor,
                     Real("llama.rope.scaling.factor", older));
    ASSIGN_OR_RETURN(const double boost,
                     Real("llama.rope.scaling.attn_factor", 1));
    const absl::string_view type =
        Text("llama.rope.scaling.type").value_or("linear");
    const bool scales = type != "none" && factor != 0 && factor != 1;
    const NamedTensor* divisors = FindNamed(stored_, "rope_freqs.weight");
    if ((type != "none" && type != "linear" && type != "yarn") || boost != 1 ||
        (scales && divisors != nullptr) || Has("rope_factors_long.weight")) {
      return NoConfig("its rotary scaling has no known counterpart");
    }
    if (divisors != nullptr) return AddDivisors(*divisors);
    if (!scales) return absl::OkStatus();
    std::string scaling = absl::StrCat(R"({"rope_type": ")", type,
                                       R"(", "factor": )", FloatText(factor));
    if (type == "yarn") {
      ASSIGN_OR_RETURN(
          const uint32_t trained,
          Count("llama.rope.scaling.original_context_length", positions_));
      absl::StrAppend(&scaling, R"(, "original_max_position_embeddings": )",
                      trained);
    }
    Add("rope_scaling", scaling + "}");
    return absl::OkStatus();
  }

  // Llama 3's scaling is stored only as its result, a divisor for each
  // frequency. transformers' "longrope" takes just such a list.
  absl::Status AddDivisors(const NamedTensor& divisors) {
    constexpr uint32_t kLargestHead = 4096;
    if (divisors.tensor->dtype() != DATA_TYPE_F32 ||
        head_size_ > kLargestHead ||
        divisors.tensor->element_count() != head_size_ / 2) {
      return NoConfig(Quote(divisors.name), " does not suit its heads");
    }
    ASSIGN_OR_RETURN(const std::string bytes,
                     FillString(*divisors.tensor, context_));
    std::vector<std::string> texts;
    for (size_t at = 0; at < bytes.size(); at += sizeof(float)) {
      const auto divisor = LoadLittleEndian<float>(bytes, at);
      if (!std::isfinite(divisor))
        return NoConfig(Quote(divisors.name), " is not finite");
      texts.push_back(FloatText(divisor));
    }
    const std::string list = absl::StrJoin(texts, ", ");
    Add("rope_scaling",
        absl::StrCat(R"({"rope_type": "longrope", "factor": 1.0, )",
                     R"("attention_factor": 1.0, )",
                     R"("original_max_position_embeddings": )", positions_,
                     R"(, "short_factor": [)", list, R"(], "long_factor": [)",
                     list, "]}"));
    return absl::OkStatus();
  }

  // Writers mark a token that the model lacks with -1 or 2^32 - 1.
  void AddToken(absl::string_view name, const std::string& key) {
    const absl::StatusOr<uint32_t> id = Count(key);
    if (id.ok() && *id < vocabulary_) Add(name, *id);
  }
  void AddFlag(absl::string_view name, bool value) {
    Add(name, value ? "true" : "false");
  }
  void Add(absl::string_view name, const absl::AlphaNum& json) {
    lines_.push_back(absl::StrCat("  \"", name, "\": ", json));
  }

  bool Has(absl::string_view name) const {
    return FindNamed(stored_, name) != nullptr;
  }
  std::optional<absl::string_view> Text(const std::string& key) const {
    const auto found = metadata_.find(key);
    if (found == metadata_.end()) return std::nullopt;
    return found->second;
  }
  absl::StatusOr<uint32_t> Count(const std::string& key,
                                 std::optional<uint32_t> absent = {}) const {
    const std::optional<absl::string_view> text = Text(key);
    if (!text.has_value() && absent.has_value()) return *absent;
    uint32_t count = 0;
    if (text.has_value() && absl::SimpleAtoi(*text, &count)) return count;
    return NoConfig("it has no whole number ", key);
  }
  absl::StatusOr<double> Real(const std::string& key,
                              std::optional<double> absent = {}) const {
    const std::optional<absl::string_view> text = Text(key);
    if (!text.has_value() && absent.has_value()) return *absent;
    double real = 0;
    if (text && absl::SimpleAtod(*text, &real) && std::isfinite(real))
      return real;
    return NoConfig("it has no number ", key);
  }

  const std::map<std::string, std::string>& metadata_;
  const absl::Span<const NamedTensor> stored_;
  const Context& context_;
  std::vector<std::string> lines_;
  // AddSizes() sets these.
  int64_t vocabulary_ = 0;
  uint32_t head_size_ = 0;
  uint32_t positions_ = 0;
};

}  // namespace

bool HasTransformersNames(absl::Span<const NamedTensor> tensors) {
  return FindNamed(tensors, "model.embed_tokens.weight") != nullptr;
}

absl::StatusOr<std::string> MakeLlamaConfig(
    const std::map<std::string, std::string>& metadata,
    absl::Span<const NamedTensor> stored, const Context& context) {
  return LlamaConfigWriter(metadata, stored, context).Write();
}

}  // namespace loadstone
