// GPTQ and AWQ, which have the same tensors.

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/formats/quantized/column_codes.h"
#include "core/formats/quantized/schemes.h"

namespace loadstone::quantized {
namespace {

// What a config, or one of its `dynamic` rules, sets.
struct GroupSettings {
  auto operator<=>(const GroupSettings&) const = default;

  int64_t bits = 0;
  // -1 for one group.
  int64_t group_size = 0;
};

absl::Status CheckGroupSettings(const GroupSettings& settings) {
  const auto [bits, group_size] = settings;
  if (bits != 2 && bits != 3 && bits != 4 && bits != 8) {
    return Undecodable("codes of ", bits,
                       " bits are not supported; 2, 3, 4 and 8 are");
  }
  if (group_size < 1 && group_size != -1) {
    return Undecodable("the config's group_size is ", group_size,
                       ", which is neither positive nor -1");
  }
  return absl::OkStatus();
}

absl::Status AddColumnParts(Layer& layer, ColumnCodes::Packing packing,
                            const GroupSettings& settings, bool is_shuffled) {
  RETURN_IF_ERROR(CheckGroupSettings(settings));
  const Shape& stored = layer.codes().tensor->shape();
  if (!layer.IsNamed("qweight") || stored.size() != 2) {
    return Undecodable("its codes are not a matrix named qweight");
  }
  const bool is_awq = packing == ColumnCodes::kAwq;
  const int bits = static_cast<int>(settings.bits);
  const CodeFormat format{CodeFormat::kUnsigned, {.bits = bits}};
  const NamedTensor* const index = is_awq ? nullptr : layer.Sibling("g_idx");
  Encoding& encoding = layer.encoding;
  encoding.variant = absl::StrCat(bits, " bits, packing ", packing);
  encoding.shape =
      is_awq
          ? Shape{stored[1] * 8, stored[0]}
          : Shape{stored[1], index != nullptr ? index->tensor->element_count()
                                              : stored[0] * 32 / bits};
  const Axis outputs = format.Along(0, DATA_TYPE_I32);
  const Axis groups =
      settings.group_size == -1 ? Axis{} : SharedBy(1, settings.group_size);
  RETURN_IF_ERROR(layer.Add(
      &layer.codes(), "qweight", Role::kCodes, {DATA_TYPE_I32},
      is_awq ? std::vector<Axis>{{1}, outputs}
             : std::vector<Axis>{format.Along(1, DATA_TYPE_I32), {0}}));
  RETURN_IF_ERROR(layer.Add(layer.Sibling("scales"), "scales", Role::kFactors,
                            kFloatTypes, {groups, SharedBy(0, 1)}));
  RETURN_IF_ERROR(layer.Add(layer.Sibling("qzeros"), "qzeros", Role::kFactors,
                            {DATA_TYPE_I32}, {groups, outputs}));
  if (index != nullptr || is_shuffled) {
    RETURN_IF_ERROR(layer.Add(index, "g_idx", Role::kGroupIndex, kIndexTypes,
                              {{.weight_axis = 1}}));
  }
  if (is_shuffled) {
    // A cut of the inputs may need any of the groups.
    encoding.parts[1].axes[0] = encoding.parts[2].axes[0] = {};
  }
  encoding.decode = ColumnCodes{packing, bits};
  return absl::OkStatus();
}

// The rules of `dynamic` choose layers by Python's patterns. In place of
// matching those, this takes the settings that the layer's shapes bear out.
absl::Status RecognizeGptq(Layer& layer, ColumnCodes::Packing packing,
                           const std::vector<GroupSettings>& choices,
                           bool is_shuffled) {
  const Encoding blank = layer.encoding;
  std::optional<Encoding> found;
  absl::Status first_failure;
  for (const GroupSettings& choice : choices) {
    layer.encoding = blank;
    const absl::Status status =
        AddColumnParts(layer, packing, choice, is_shuffled);
    first_failure.Update(status);
    if (!status.ok()) continue;
    if (!found.has_value()) {
      found = layer.encoding;
    } else if (found->variant != layer.encoding.variant ||
               (layer.Sibling("g_idx") == nullptr &&
                found->parts[1].tensor.shape()[0] > 1)) {
      return Undecodable(
          "its shapes suit several of the config's dynamic rules");
    }
  }
  if (!found.has_value()) return first_failure;
  layer.encoding = *std::move(found);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Recognizer> GptqRecognizer(const Settings& settings) {
  constexpr size_t kMostChoices = 64;
  ASSIGN_OR_RETURN(std::string format, settings.Text("format", "gptq"));
  ASSIGN_OR_RETURN(format, settings.Text("checkpoint_format", format));
  ASSIGN_OR_RETURN(const bool is_marlin,
                   settings.Flag("is_marlin_format", false));
  if (is_marlin) format = "marlin";
  if (format != "gptq" && format != "gptq_v2") {
    return Undecodable("GPTQ's format ", Quote(format),
                       " is not supported; gptq and gptq_v2 are");
  }
  ASSIGN_OR_RETURN(const std::string word,
                   settings.Text("pack_dtype", "int32"));
  if (word != "int32") {
    return Undecodable("GPTQ's pack_dtype ", Quote(word),
                       " is not supported; int32 is");
  }
  GroupSettings usual;
  ASSIGN_OR_RETURN(usual.bits, settings.Integer("bits"));
  ASSIGN_OR_RETURN(usual.group_size, settings.Integer("group_size", -1));
  ASSIGN_OR_RETURN(bool is_shuffled, settings.Flag("desc_act", false));
  std::set<GroupSettings> others;
  settings.Child("dynamic").ForEach([&](absl::string_view,
                                        simdjson::dom::element value) {
    const Settings rule(value);
    others.insert({rule.Integer("bits", usual.bits).value_or(0),
                   rule.Integer("group_size", usual.group_size).value_or(0)});
    is_shuffled |= rule.Flag("desc_act", false).value_or(true);
  });
  others.erase(usual);
  if (others.size() > kMostChoices) {
    return Undecodable("the config's dynamic rules have more than ",
                       kMostChoices, " different settings");
  }
  std::vector<GroupSettings> choices = {usual};
  choices.insert(choices.end(), others.begin(), others.end());
  const auto packing =
      format == "gptq" ? ColumnCodes::kGptq : ColumnCodes::kGptqV2;
  return [=](Layer& layer) {
    return RecognizeGptq(layer, packing, choices, is_shuffled);
  };
}

absl::StatusOr<Recognizer> AwqRecognizer(const Settings& settings) {
  for (const char* key : {"version", "format", "checkpoint_format"}) {
    ASSIGN_OR_RETURN(const std::string format, settings.Text(key, "gemm"));
    if (format == "gemm") continue;
    return Undecodable("AWQ's ", key, " ", Quote(format),
                       " is not supported; gemm is");
  }
  // AutoAWQ's own file has other names for both.
  GroupSettings groups;
  ASSIGN_OR_RETURN(groups.bits, settings.Integer("w_bit", 4));
  ASSIGN_OR_RETURN(groups.bits, settings.Integer("bits", groups.bits));
  ASSIGN_OR_RETURN(groups.group_size, settings.Integer("q_group_size", 128));
  ASSIGN_OR_RETURN(groups.group_size,
                   settings.Integer("group_size", groups.group_size));
  if (groups.bits != 4) {
    return Undecodable("AWQ codes of ", groups.bits,
                       " bits are not supported; 4 are");
  }
  return [groups](Layer& layer) {
    return AddColumnParts(layer, ColumnCodes::kAwq, groups,
                          /*is_shuffled=*/false);
  };
}

}  // namespace loadstone::quantized
