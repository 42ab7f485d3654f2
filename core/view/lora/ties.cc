#include "core/view/lora/ties.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/view/lora/merge_inputs.h"
#include "core/view/segments.h"
#include "re2/re2.h"

namespace loadstone::view::lora {
namespace {

constexpr absl::string_view kEmbeddingLayers[] = {
    "embed_in", "embed_tokens", "shared", "word_embeddings", "wte"};
// Other models have layers named "embeddings" that are no table of tokens.
constexpr absl::string_view kMambaEmbedding = "backbone.embeddings.weight";
constexpr absl::string_view kOutputLayers[] = {"cls.predictions.decoder",
                                               "embed_out", "lm_head.decoder",
                                               "proj_out", "vocab_projector"};

// An earlier adapter may have given one of the two new values.
bool MayBeCopies(const Entry& embedding, const Entry& output) {
  const auto was_replaced = [](const Entry& entry) {
    return !entry.lineage.origins.empty() &&
           absl::StartsWith(entry.lineage.origins[0]->name, kPeftKeyPrefix);
  };
  return output.tensor->shape() == embedding.tensor->shape() &&
         !was_replaced(embedding) && !was_replaced(output);
}

// The embedding and "lm_head", or nothing unless both are there and differ.
std::vector<const NamedTensor*> FindParted(
    absl::Span<const NamedTensor> tensors) {
  const auto output = absl::c_find_if(tensors, [](const NamedTensor& named) {
    return LastSegment(ModuleOf(named.name)) == "lm_head" &&
           IsOutputLayerName(named.name);
  });
  const auto embedding = absl::c_find_if(tensors, [](const NamedTensor& named) {
    return IsEmbeddingName(named.name);
  });
  if (output == tensors.end() || embedding == tensors.end() ||
      output->tensor == embedding->tensor) {
    return {};
  }
  return {&*embedding, &*output};
}

}  // namespace

bool IsEmbeddingName(absl::string_view name) {
  return name == kMambaEmbedding ||
         (LastSegment(name) == "weight" &&
          absl::c_linear_search(kEmbeddingLayers, LastSegment(ModuleOf(name))));
}

bool IsOutputLayerName(absl::string_view name) {
  return LastSegment(name) == "weight" &&
         (LastSegment(ModuleOf(name)) == "lm_head" ||
          absl::c_linear_search(kOutputLayers, ModuleOf(name)));
}

absl::StatusOr<std::optional<bool>> ReadTieOption(const ByteFile* config,
                                                  const Context& context) {
  if (config == nullptr) return std::nullopt;
  RETURN_IF_ERROR(context.limits().header_bytes.Check(
      config->size(), "the size of the model's config"));
  RETURN_IF_ERROR(ExpectMemory(config->size(), context));
  ASSIGN_OR_RETURN(const std::string text,
                   config->ReadString(0, config->size(), context));
  // The text is searched and not parsed, because Python writes configs with
  // Infinity in them. Those of a model's parts may disagree, and then say
  // nothing.
  const bool tied =
      RE2::PartialMatch(text, R"("tie_word_embeddings"\s*:\s*true)");
  const bool untied =
      RE2::PartialMatch(text, R"("tie_word_embeddings"\s*:\s*false)");
  return tied == untied ? std::nullopt : std::optional(tied);
}

bool WasUntiedByMerge(absl::Span<const NamedTensor> tensors) {
  const auto parted = FindParted(tensors);
  return absl::c_any_of(parted, [](const NamedTensor* named) {
    return !named->source_names.empty() &&
           absl::StartsWith(named->source_names[0], kPeftKeyPrefix);
  });
}

bool NeedsUntiedConfig(absl::Span<const NamedTensor> tensors,
                       absl::Span<const NamedTensor> stored) {
  const auto is_changed = [&](const NamedTensor* named) {
    const auto before =
        std::ranges::find(stored, named->name, &NamedTensor::name);
    if (before == stored.end()) return true;
    const auto cast = before->tensor->Cast(named->tensor->dtype());
    return !cast.ok() || *cast != *named->tensor;
  };
  const auto parted = FindParted(tensors);
  // In T5, which has "shared", the option also switches a scale on.
  return absl::c_any_of(parted, is_changed) &&
         absl::c_none_of(tensors, [](const NamedTensor& named) {
           return named.name == "shared.weight";
         });
}

std::string UntiedConfig(std::string config) {
  if (absl::StrContains(config, R"("tie_word_embeddings")")) {
    RE2::GlobalReplace(&config, R"(("tie_word_embeddings"\s*:\s*)true)",
                       R"(\1false)");
  } else if (absl::StrContains(config, R"("model_type")")) {
    config.insert(config.find('{') + 1, "\n  \"tie_word_embeddings\": false,");
  }
  return config;
}

Ties::Ties(const std::vector<Entry>& entries, std::optional<bool> option)
    : next_(entries.size()) {
  std::iota(next_.begin(), next_.end(), 0);
  absl::flat_hash_map<LazyTensor, size_t> first_seen;
  std::vector<size_t> embeddings;
  // The first place of each ring that has an output layer.
  std::set<size_t> output_rings;
  bool has_output = false;
  for (size_t i = 0; i < entries.size(); ++i) {
    const Entry& entry = entries[i];
    const bool is_output = IsOutputLayerName(entry.name);
    // A quantised output layer may have no tensor named "weight".
    has_output |=
        is_output ||
        (entry.encoding != nullptr &&
         IsOutputLayerName(absl::StrCat(ModuleOf(entry.name), ".weight")));
    // Empty tensors compare equal without being tied.
    if (!entry.tensor.has_value() || entry.tensor->element_count() == 0 ||
        (is_output && option == false)) {
      continue;
    }
    const size_t first = first_seen.try_emplace(*entry.tensor, i).first->second;
    // Swapping two successors joins their rings.
    std::swap(next_[first], next_[i]);
    if (is_output) output_rings.insert(first);
    if (IsEmbeddingName(entry.name) &&
        (embeddings.empty() || entries[embeddings[0]].tensor != entry.tensor)) {
      embeddings.push_back(i);
    }
  }
  if (embeddings.size() != 1 || option == false) return;
  const size_t embedding = embeddings[0];
  if (!has_output) unstored_output_ = embedding;
  // Some checkpoints store a tied output layer as a second copy.
  output_rings.erase(first_seen.at(*entries[embedding].tensor));
  for (const size_t output : output_rings) {
    if (option == true && MayBeCopies(entries[embedding], entries[output])) {
      std::swap(next_[embedding], next_[output]);
    }
  }
}

std::vector<size_t> Ties::GroupOf(size_t place) const {
  std::vector<size_t> group = {place};
  // A tensor that was added later is tied to nothing.
  while (place < next_.size() && next_[group.back()] != place)
    group.push_back(next_[group.back()]);
  return group;
}

void Ties::Untie(size_t place) {
  if (place < next_.size())
    std::swap(next_[GroupOf(place).back()], next_[place]);
}

}  // namespace loadstone::view::lora
