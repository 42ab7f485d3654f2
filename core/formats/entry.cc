// Chooses the file to read in a folder.

#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/reader.h"
#include "core/formats/shard_index.h"

namespace loadstone {
namespace {

// Best first. Like transformers, prefer safetensors, and a file to an index.
constexpr absl::string_view kConventionalNames[] = {
    "model.safetensors",
    "model.safetensors.index.json",
    "diffusion_pytorch_model.safetensors",
    "diffusion_pytorch_model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
    "diffusion_pytorch_model.bin",
    "diffusion_pytorch_model.bin.index.json",
    "adapter_model.safetensors",
    "adapter_model.bin",
    "model.onnx",
};

constexpr absl::string_view kModelExtensions[] = {
    ".safetensors", ".sft", ".pt",   ".pth",  ".pth.tar",
    ".pt.tar",      ".bin", ".ckpt", ".pkl",  ".jit",
    ".torchscript", ".ptl", ".bpk",  ".onnx",
};

// Such as "model.safetensors.index.json" or
// "pytorch_model.bin.index.fp16.json".
bool IsIndexName(absl::string_view name) {
  return absl::StrContains(name, ".index.") && absl::EndsWith(name, ".json");
}

// Such as "model-00002-of-00003.safetensors", but not "...-of-00001".
bool IsOneOfSeveralShards(absl::string_view name) {
  constexpr absl::string_view kMark = "-of-";
  const size_t mark = name.rfind(kMark);
  if (mark == absl::string_view::npos) return false;
  name.remove_prefix(mark + kMark.size());
  uint64_t count = 0;
  return absl::SimpleAtoi(name.substr(0, name.find('.')), &count) && count > 1;
}

// Hidden files, and what the transformers Trainer saves beside a model.
bool IsCompanion(absl::string_view name) {
  constexpr absl::string_view kPrefixes[] = {".",          "training_args.",
                                             "optimizer.", "scheduler.",
                                             "scaler.",    "rng_state"};
  return absl::c_any_of(kPrefixes, [name](absl::string_view prefix) {
    return absl::StartsWith(name, prefix);
  });
}

// Removes the files that the folder's only index names as its shards.
absl::Status RemoveShards(const Folder& folder, const std::string& path,
                          std::vector<std::string>& names,
                          const Context& context) {
  if (absl::c_count_if(names, IsIndexName) != 1) return absl::OkStatus();
  const std::string index_path =
      JoinPath(path, *absl::c_find_if(names, IsIndexName));
  ASSIGN_OR_RETURN(const FilePtr file, folder.Open(index_path, context));
  const absl::StatusOr<ShardIndex> index = ReadShardIndex(*file, context);
  RETURN_IF_ERROR(Annotate(index.status(), Quote(file->name())));
  const absl::flat_hash_set<std::string> shards(index->shards.begin(),
                                                index->shards.end());
  std::erase_if(names, [&](const std::string& name) {
    return shards.contains(name) && !IsIndexName(name);
  });
  return absl::OkStatus();
}

absl::StatusOr<std::string> ChooseName(const Folder& folder,
                                       const std::string& path,
                                       const Context& context) {
  ASSIGN_OR_RETURN(std::vector<std::string> all, folder.List(path, context));
  for (std::string& name : all) name = std::string(BaseName(name));
  for (const absl::string_view name : kConventionalNames) {
    if (absl::c_linear_search(all, name)) return std::string(name);
  }
  std::vector<std::string> names;
  for (const std::string& name : all) {
    if (all.size() == 1 || (HasModelExtension(name) && !IsCompanion(name))) {
      names.push_back(name);
    }
  }
  RETURN_IF_ERROR(RemoveShards(folder, path, names, context));

  const std::string place = path.empty() ? "the folder" : Quote(path);
  if (all.empty()) {
    return Error(reason::kModelNotFound, "there is no file or model folder at ",
                 path.empty() ? "the top" : place,
                 "; check the name against the list of models");
  }
  if (names.empty()) {
    return Error(reason::kModelNotFound, place, " has no model file among ",
                 QuoteSome(all), "; name the file or the subfolder to read");
  }
  if (absl::c_all_of(names, IsOneOfSeveralShards)) {
    return Error(reason::kModelAmbiguous, place, " has the shards ",
                 QuoteSome(names),
                 " but no *.index.json; add the index, or name one shard");
  }
  if (names.size() == 1) return names[0];
  return Error(reason::kModelAmbiguous, place,
               " has several model files: ", QuoteSome(names, 12),
               "; name one, or join them as the view's parts");
}

}  // namespace

bool HasModelExtension(absl::string_view name) {
  const std::string lower = absl::AsciiStrToLower(BaseName(name));
  return IsIndexName(lower) ||
         absl::c_any_of(kModelExtensions, [&](absl::string_view extension) {
           return absl::EndsWith(lower, extension);
         });
}

absl::StatusOr<ModelEntry> ChooseEntry(const Folder& folder,
                                       const std::string& path,
                                       const Context& context) {
  if (!path.empty()) {
    absl::StatusOr<FilePtr> file = folder.Open(path, context);
    if (file.ok()) return ModelEntry{path, *std::move(file)};
    if (!HasReason(file.status(), reason::kFileMissing)) return file.status();
  }
  ASSIGN_OR_RETURN(const std::string name, ChooseName(folder, path, context));
  ModelEntry entry{.path = JoinPath(path, name)};
  ASSIGN_OR_RETURN(entry.file, folder.Open(entry.path, context));
  return entry;
}

}  // namespace loadstone
