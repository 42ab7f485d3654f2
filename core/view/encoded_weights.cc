#include "core/view/encoded_weights.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"
#include "core/view/segments.h"

namespace loadstone::view {
namespace {

// Finds the entry that holds a part of a weight.
class PartFinder {
 public:
  explicit PartFinder(const std::vector<Entry>& entries) : entries_(entries) {
    for (size_t i = 0; i < entries.size(); ++i) {
      for (const WeightPart& part : entries[i].parts) {
        holders_[part].push_back(i);
      }
      if (!entries[i].parts.empty()) by_name_[entries[i].name] = i;
    }
  }

  // Names do not matter, unless a step has copied the weight. Then each copy of
  // the codes takes the companions that are named after it.
  std::optional<size_t> Find(const Entry& codes, size_t index) const {
    const Encoding& encoding = *codes.encoding;
    const WeightPart part{&encoding, index};
    const auto holders = holders_.find(part);
    if (holders == holders_.end()) return std::nullopt;
    if (holders->second.size() == 1 &&
        holders_.at(WeightPart{&encoding, 0}).size() == 1) {
      return holders->second[0];
    }
    const auto named = by_name_.find(
        PartName(encoding, index, encoding.PlainName(codes.name)));
    if (named == by_name_.end() ||
        !absl::c_linear_search(entries_[named->second].parts, part)) {
      return std::nullopt;
    }
    return named->second;
  }

 private:
  const std::vector<Entry>& entries_;
  absl::flat_hash_map<WeightPart, std::vector<size_t>> holders_;
  absl::flat_hash_map<absl::string_view, size_t> by_name_;
};

}  // namespace

std::string PartName(const Encoding& encoding, size_t part,
                     absl::string_view plain_name) {
  const std::string& codes_name = encoding.parts[0].name;
  absl::string_view ending = encoding.parts[part].name;
  if (plain_name == encoding.PlainName(codes_name)) return std::string(ending);
  if (part == 0 && encoding.codes_suffix == encoding.plain_suffix) {
    return std::string(plain_name);
  }
  if (part == 0) {
    ending = encoding.codes_suffix;
  } else if (!absl::ConsumePrefix(
                 &ending,
                 absl::StripSuffix(codes_name, encoding.codes_suffix))) {
    // It is named after the module, and not after the weight.
    const size_t module = plain_name.rfind('.') + 1;
    return absl::StrCat(plain_name.substr(0, module), LastSegment(ending));
  }
  // The scales of "experts.up" are "experts.up_scale", with no "weight"
  // between.
  const bool is_adjoined =
      absl::ConsumeSuffix(&plain_name, encoding.plain_suffix) ||
      absl::ConsumePrefix(&ending, encoding.plain_suffix);
  return absl::StrCat(plain_name, is_adjoined ? "" : "_", ending);
}

std::vector<EncodedWeight> FindEncodedWeights(Workspace& workspace) {
  const ScaleWatch& scales = workspace.scales();
  if (scales.empty()) return {};
  const std::vector<Entry>& entries = workspace.entries();
  const PartFinder finder(entries);
  std::vector<EncodedWeight> weights;
  for (size_t i = 0; i < entries.size(); ++i) {
    const Encoding* const encoding = entries[i].encoding.get();
    if (encoding == nullptr ||
        !absl::c_linear_search(entries[i].parts, WeightPart{encoding, 0})) {
      continue;
    }
    EncodedWeight& weight = weights.emplace_back();
    weight.refusal = encoding->refusal;
    for (size_t j = 0; j < encoding->parts.size(); ++j) {
      const Encoding::Part& part = encoding->parts[j];
      const std::optional<size_t> place =
          j == 0 ? std::optional(i) : finder.Find(entries[i], j);
      weight.places.push_back(place);
      if (!part.is_needed()) continue;
      if (!place.has_value()) {
        weight.is_incomplete |= scales.WasListed({encoding, j});
      } else if (const Entry& entry = entries[*place];
                 weight.refusal.empty() && entry.tensor.has_value() &&
                 !(*entry.tensor == part.tensor)) {
        weight.refusal = absl::StrCat(
            "a step has changed ", Quote(entry.name),
            " as a stored tensor, so its layout is no longer known; put "
            "Dequantize before that step");
      }
    }
  }
  return weights;
}

Encoding CurrentEncoding(const EncodedWeight& weight,
                         const std::vector<Entry>& entries) {
  Encoding encoding = *entries[weight.codes()].encoding;
  std::vector<Encoding::Part> parts = std::exchange(encoding.parts, {});
  for (size_t i = 0; i < parts.size(); ++i) {
    if (weight.places[i].has_value()) {
      const Entry& entry = entries[*weight.places[i]];
      parts[i].name = entry.name;
      if (entry.tensor.has_value()) parts[i].tensor = *entry.tensor;
    } else if (parts[i].is_needed()) {
      parts[i].name.clear();
    } else {
      continue;
    }
    encoding.parts.push_back(std::move(parts[i]));
  }
  return encoding;
}

void SettleEncodings(Workspace& workspace) {
  std::vector<Entry>& entries = workspace.entries();
  for (const EncodedWeight& weight : FindEncodedWeights(workspace)) {
    Encoding encoding = CurrentEncoding(weight, entries);
    encoding.refusal = weight.refusal;
    if (encoding.refusal.empty() && weight.is_incomplete) {
      encoding.refusal = "the view leaves out its scales; keep them";
    }
    if (!encoding.refusal.empty()) {
      // A view on top of this one must not reach what this one left out.
      encoding.decode = nullptr;
      if (entries[weight.codes()].encoding->refusal.empty()) {
        encoding.shape.clear();
      }
      encoding.parts.erase(
          std::remove_if(
              encoding.parts.begin() + 1, encoding.parts.end(),
              [](const Encoding::Part& part) { return part.name.empty(); }),
          encoding.parts.end());
    }
    entries[weight.codes()].encoding =
        std::make_shared<const Encoding>(std::move(encoding));
  }
}

}  // namespace loadstone::view
