#include "core/folder/weight_files.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/formats/common/json.h"
#include "core/formats/safetensors/writer.h"
#include "core/io/folder.h"

namespace loadstone {
namespace {

constexpr char kAdapterStem[] = "adapter_model";
constexpr char kLoraStem[] = "pytorch_lora_weights";
constexpr char kOpenClipStem[] = "open_clip_model";

// PEFT, diffusers' LoRA loader, OpenCLIP and timm look for one file alone.
bool LibraryReadsShards(const WeightLayout& layout) {
  const absl::string_view stem = BaseName(layout.stem);
  return stem != kAdapterStem && stem != kLoraStem && stem != kOpenClipStem &&
         !absl::StrContains(layout.config, R"("pretrained_cfg")");
}

std::vector<absl::Span<const NamedTensor>> CutIntoShards(
    absl::Span<const NamedTensor> tensors, uint64_t max_shard_bytes) {
  std::vector<absl::Span<const NamedTensor>> shards;
  size_t first = 0;
  uint64_t bytes = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const uint64_t size = tensors[i].tensor->size_bytes();
    if (i > first && bytes + size > max_shard_bytes) {
      shards.push_back(tensors.subspan(first, i - first));
      first = i;
      bytes = 0;
    }
    bytes += size;
  }
  shards.push_back(tensors.subspan(first));
  return shards;
}

}  // namespace

std::string WeightsStem(absl::string_view entry_name,
                        absl::string_view config) {
  if (absl::StartsWith(entry_name, kAdapterStem)) return kAdapterStem;
  if (absl::StartsWith(entry_name, kLoraStem)) return kLoraStem;
  if (absl::StartsWith(entry_name, "open_clip_")) return kOpenClipStem;
  const bool is_diffusers =
      absl::StartsWith(entry_name, "diffusion_pytorch_model") ||
      (absl::StrContains(config, R"("_diffusers_version")") &&
       !absl::StrContains(config, R"("model_type")"));
  return is_diffusers ? "diffusion_pytorch_model" : "model";
}

absl::StatusOr<std::vector<FolderFile>> MakeWeightFiles(
    absl::Span<const NamedTensor> tensors,
    std::map<std::string, std::string> metadata, const WeightLayout& layout) {
  // transformers refuses metadata without a format that it knows. Another
  // framework's stays, since it tells of another layout.
  std::string& format = metadata["format"];
  if (format != "tf" && format != "flax" && format != "mlx") format = "pt";

  const auto shards =
      CutIntoShards(tensors, LibraryReadsShards(layout) ? layout.max_shard_bytes
                                                        : UINT64_MAX);
  // The shards' bounds, and not the size that was asked for, so that a client
  // keeps its cached files when another size gives the same ones.
  std::string version = layout.version;
  for (const auto shard : shards) absl::StrAppend(&version, " ", shard.size());
  version = Sha256Hex(version);

  std::vector<FolderFile> files;
  std::string weight_map;
  uint64_t total_bytes = 0;
  for (const auto shard : shards) {
    const std::string path =
        shards.size() == 1
            ? layout.stem + ".safetensors"
            : absl::StrFormat("%s-%05d-of-%05d.safetensors", layout.stem,
                              files.size() + 1, shards.size());
    ASSIGN_OR_RETURN(OutputFile file, WriteSafetensors(path, shard, metadata));
    files.push_back(FolderFile::Made(std::move(file), version));
    if (shards.size() == 1) return files;
    for (const NamedTensor& named : shard) {
      absl::StrAppend(&weight_map, weight_map.empty() ? "" : ",", "\n    ",
                      JsonString(named.name), ": ", JsonString(BaseName(path)));
      total_bytes += named.tensor->size_bytes();
    }
  }
  OutputFile index(layout.stem + ".safetensors.index.json");
  index.AppendBytes(
      absl::StrCat("{\n  \"metadata\": {\"total_size\": ", total_bytes,
                   "},\n  \"weight_map\": {", weight_map, "\n  }\n}\n"));
  files.push_back(FolderFile::Made(std::move(index), version));
  return files;
}

}  // namespace loadstone
