#include "core/view/lora/unet_names.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "re2/re2.h"

namespace loadstone::view::lora {
namespace {

using NamePair = std::pair<absl::string_view, absl::string_view>;

constexpr NamePair kTopLayers[] = {{"conv_in", "input_blocks.0.0"},
                                   {"conv_out", "out.2"},
                                   {"time_embedding.linear_1", "time_embed.0"},
                                   {"time_embedding.linear_2", "time_embed.2"},
                                   {"add_embedding.linear_1", "label_emb.0.0"},
                                   {"add_embedding.linear_2", "label_emb.0.2"}};
constexpr NamePair kResnetLayers[] = {{"conv1", "in_layers.2"},
                                      {"conv2", "out_layers.3"},
                                      {"time_emb_proj", "emb_layers.1"},
                                      {"conv_shortcut", "skip_connection"}};

// Empty if `name` is not listed.
std::string Translate(absl::Span<const NamePair> table,
                      absl::string_view name) {
  for (const auto& [ours, original] : table) {
    if (ours == name) return std::string(original);
  }
  return "";
}

}  // namespace

std::vector<std::string> OriginalUnetNames(absl::string_view layer,
                                           int layers_per_block) {
  if (std::string top = Translate(kTopLayers, layer); !top.empty())
    return {std::move(top)};
  static const auto* const kInBlock = new RE2(
      R"((?:(down|up)_blocks\.(\d{1,4})|mid_block)\.(\w+)\.(\d{1,4})\.(.+))");
  std::string side;
  std::string block;
  std::string kind;
  int64_t index = 0;
  std::string rest;
  if (!RE2::FullMatch(std::string(layer), *kInBlock, &side, &block, &kind,
                      &index, &rest)) {
    return {};
  }
  const bool is_attention = kind == "attentions";
  if (kind == "resnets") rest = Translate(kResnetLayers, rest);
  if (side.empty()) {
    return {absl::StrCat("middle_block.", 2 * index + (is_attention ? 1 : 0),
                         ".", rest)};
  }
  // The original numbers each pair of a resnet and its attention, and each
  // downsampler, through all blocks. An upsampler joins the pair before it.
  const int64_t per_block = int64_t{layers_per_block} + 1;
  const int64_t first = std::stoi(block) * per_block;
  if (kind == "downsamplers")
    return {absl::StrCat("input_blocks.", first + per_block, ".0.op")};
  if (kind == "upsamplers") {
    const std::string pair =
        absl::StrCat("output_blocks.", first + layers_per_block);
    return {pair + ".1.conv", pair + ".2.conv"};
  }
  return {absl::StrCat(side == "down" ? "input_blocks." : "output_blocks.",
                       first + index + (side == "down" ? 1 : 0),
                       is_attention ? ".1." : ".0.", rest)};
}

}  // namespace loadstone::view::lora
