#include "core/view/lora/places.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"
#include "core/view/lora/unet_names.h"
#include "core/view/segments.h"
#include "core/view/similar_names.h"
#include "core/view/steps/common.h"

namespace loadstone::view::lora {
namespace {

// Where Stable Diffusion's single files keep each component.
constexpr std::pair<absl::string_view, absl::string_view> kSingleFileParts[] = {
    {"unet", "model.diffusion_model."},
    {"text_encoder", "cond_stage_model.transformer."},
    {"text_encoder", "conditioner.embedders.0.transformer."}};
// The names of a quantised weight that do not end in ".weight".
constexpr absl::string_view kCodesSuffixes[] = {"qweight", "weight_packed"};

std::string WithUnderscores(absl::string_view text) {
  return absl::StrReplaceAll(text, {{".", "_"}});
}

// With its dot. Empty if there is only one.
absl::string_view FirstSegment(absl::string_view name) {
  return name.substr(0, name.find('.') + 1);
}

// These are halves of a model, so the one must not pass for the other.
bool MayBeModelPrefix(absl::string_view segment) {
  return !segment.empty() && segment != "encoder." && segment != "decoder.";
}

}  // namespace

Places::Places(const std::vector<Entry>& entries) : entries_(entries) {
  for (size_t i = 0; i < entries.size(); ++i) by_name_[entries[i].name] = i;
  // transformers renames these, which old checkpoints of BERT have.
  for (size_t i = 0; i < entries.size(); ++i) {
    const absl::string_view name = entries[i].name;
    if (absl::EndsWith(name, "LayerNorm.gamma"))
      by_name_.try_emplace(absl::StrCat(ModuleOf(name), ".weight"), i);
    if (absl::EndsWith(name, "LayerNorm.beta"))
      by_name_.try_emplace(absl::StrCat(ModuleOf(name), ".bias"), i);
  }
}

void Places::IndexFlatNames() {
  const std::string unet =
      by_name_.contains("unet.conv_in.weight") ? "unet." : "";
  int layers_per_block = 0;
  while (by_name_.contains(absl::StrCat(unet, "down_blocks.0.resnets.",
                                        layers_per_block, ".conv1.weight"))) {
    ++layers_per_block;
  }
  for (size_t i = 0; i < entries_.size(); ++i) {
    const auto add = [&](absl::string_view layer) {
      const auto [found, added] =
          by_flat_name_.try_emplace(absl::StrCat(WithUnderscores(layer), ".",
                                                 LastSegment(entries_[i].name)),
                                    i);
      if (!added) found->second.reset();
    };
    absl::string_view layer = ModuleOf(entries_[i].name);
    add(layer);
    if (layers_per_block == 0 || !absl::ConsumePrefix(&layer, unet)) continue;
    for (const std::string& name : OriginalUnetNames(layer, layers_per_block))
      add(unet + name);
  }
}

std::optional<size_t> Places::FindAs(const Alignment& alignment,
                                     absl::string_view name,
                                     bool is_flat) const {
  const auto spelled = [&](const std::string& prefix) {
    return is_flat ? WithUnderscores(prefix) : prefix;
  };
  if (!absl::ConsumePrefix(&name, spelled(alignment.dropped)))
    return std::nullopt;
  const std::string whole = absl::StrCat(spelled(alignment.added), name);
  if (is_flat) {
    const auto found = by_flat_name_.find(whole);
    return found == by_flat_name_.end() ? std::nullopt : found->second;
  }
  const auto found = by_name_.find(whole);
  if (found == by_name_.end()) return std::nullopt;
  return found->second;
}

bool Places::HasLayer(const Alignment& alignment, const Module& module,
                      const Network& network) const {
  const auto has = [&](absl::string_view parameter) {
    return FindAs(alignment, absl::StrCat(module.name, ".", parameter),
                  module.is_flat)
        .has_value();
  };
  return has("weight") || has("in_proj_weight") ||
         absl::c_any_of(kCodesSuffixes, has) ||
         (network.config && absl::c_any_of(network.config->target_parameters,
                                           [&](const std::string& name) {
                                             return has(LastSegment(name));
                                           }));
}

void Places::Align(const std::string& component, const Network& network,
                   bool is_alone) {
  // Each is tried as a prefix, and a model with more has none.
  constexpr size_t kMostFirstSegments = 256;
  is_alone_ = is_alone;
  alignment_ = is_alone ? std::optional(Alignment()) : std::nullopt;
  if (by_flat_name_.empty() &&
      absl::c_any_of(network.modules, [](auto& each) { return each.is_flat; }))
    IndexFlatNames();
  // A head lies outside of the prefix, so a layer with the most segments says
  // more about it.
  const auto sample = absl::c_max_element(
      network.modules, [](const Module& a, const Module& b) {
        return absl::c_count(a.name, '.') < absl::c_count(b.name, '.');
      });
  if (sample == network.modules.end()) return;
  const auto fits = [&](const Alignment& alignment) {
    return HasLayer(alignment, *sample, network);
  };

  std::vector<std::string> prefixes;
  if (!component.empty()) prefixes.push_back(component + ".");
  for (const auto& [part, prefix] : kSingleFileParts) {
    if (part == component) prefixes.emplace_back(prefix);
  }
  if (is_alone) prefixes.emplace_back();
  const std::string own_prefix(sample->is_flat ? "text_model."
                                               : FirstSegment(sample->name));
  for (const std::string& prefix : prefixes) {
    const std::string inside = prefix + own_prefix;
    const bool may_drop = MayBeModelPrefix(own_prefix) &&
                          absl::c_none_of(entries_, [&](const Entry& entry) {
                            return absl::StartsWith(entry.name, inside);
                          });
    for (const Alignment& alignment :
         {Alignment{"", prefix}, Alignment{own_prefix, prefix}}) {
      if ((may_drop || alignment.dropped.empty()) && fits(alignment)) {
        alignment_ = alignment;
        return;
      }
    }
  }
  if (!is_alone) return;

  std::set<std::string> segments;
  for (const Entry& entry : entries_) {
    segments.emplace(FirstSegment(entry.name));
    if (segments.size() > kMostFirstSegments) return;
  }
  std::erase_if(segments, [&](const std::string& segment) {
    return !MayBeModelPrefix(segment) || !fits({"", segment});
  });
  if (segments.size() == 1) alignment_ = Alignment{"", *segments.begin()};
}

std::optional<size_t> Places::Find(absl::string_view name) const {
  if (!alignment_.has_value()) return std::nullopt;
  const std::optional<size_t> found = FindAs(*alignment_, name, false);
  return found || !is_alone_ ? found : FindAs({}, name, false);
}

std::optional<size_t> Places::Find(const Module& module,
                                   absl::string_view parameter) const {
  const std::string name = absl::StrCat(module.name, ".", parameter);
  if (!module.is_flat) return Find(name);
  return alignment_ ? FindAs(*alignment_, name, true) : std::nullopt;
}

void Places::NoteAdded() {
  by_name_[entries_.back().name] = entries_.size() - 1;
}

absl::Status Places::NoPlace(const NamedTensor& stored,
                             absl::string_view name) const {
  const std::string subject =
      absl::StrCat("the tensor ", Quote(stored.name), " finds no place: ");
  if (!alignment_.has_value()) {
    return NotApplicable(subject,
                         "the adapter is for several components of a pipeline; "
                         "set `component` (--lora-component) to the model's, "
                         "such as 'unet' or 'text_encoder'");
  }
  std::vector<std::string> codes = {absl::StrCat(name, "_blocks")};
  for (const absl::string_view suffix : kCodesSuffixes)
    codes.push_back(absl::StrCat(ModuleOf(name), ".", suffix));
  for (const std::string& each : codes) {
    if (const std::optional<size_t> place = Find(each)) {
      return NotApplicable(subject, entries_[*place].Describe(),
                           " holds quantised codes; put a Dequantize step "
                           "(--dequantize) before this one");
    }
  }
  if (const auto flat = by_flat_name_.find(name);
      flat != by_flat_name_.end() && !flat->second.has_value()) {
    return NotApplicable(
        subject, "several of the model's names are ", Quote(name),
        " with underscores for dots; rename all but one first");
  }
  // The search takes time in proportion to the names' length.
  constexpr size_t kMostCompared = 100'000;
  std::vector<SimilarNames::Candidate> candidates;
  for (const Entry& entry : entries_) {
    if (candidates.size() == kMostCompared) break;
    candidates.push_back({.name = entry.name});
  }
  const std::string dotted = absl::StrReplaceAll(name, {{"_", "."}});
  const std::optional<absl::string_view> nearest =
      SimilarNames(candidates, 1)
          .Find({.name = by_flat_name_.empty() ? name : dotted});
  return NotApplicable(
      subject, "the model has no ", Quote(name),
      nearest ? absl::StrCat(", and its nearest is ", Quote(*nearest)) : "",
      "; check that the adapter is for this model, and merge before steps "
      "that rename or drop tensors");
}

}  // namespace loadstone::view::lora
