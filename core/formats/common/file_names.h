#ifndef LOADSTONE_CORE_FORMATS_COMMON_FILE_NAMES_H_
#define LOADSTONE_CORE_FORMATS_COMMON_FILE_NAMES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

// What the name of a file, without its folder, suggests. For choosing among a
// folder's files only: formats are told by content.
namespace loadstone {

inline constexpr char kDistributedIndexName[] = ".metadata";

// In the order in which a folder's files are considered.
enum class FileKind {
  // A checkpoint, a graph or a shard index.
  kModel,
  // An archive or a NumPy file, which often holds something else than weights.
  kContainer,
  // It is chosen only so that the refusal can say what it is.
  kJoblib,
  // It often lies beside the checkpoint that it was converted from.
  kGguf,
  kOther,
};
FileKind KindOfFile(absl::string_view name);

// Whether the file makes its folder a model, or a component of a pipeline. For
// both of these, `name` may be a path.
bool HasModelExtension(absl::string_view name);
// Whether a listing of models should show the file.
bool IsListedAsModel(absl::string_view name);

// Such as "model.safetensors.index.json" or
// "pytorch_model.bin.index.fp16.json".
bool IsIndexName(absl::string_view name);
// Such as "model-00002-of-00003.safetensors", but not "...-of-00001".
bool IsOneOfSeveralShards(absl::string_view name);
// Hidden files, and what the transformers Trainer saves beside a model.
bool IsCompanion(absl::string_view name);
// A data file of torch.distributed.checkpoint.
bool IsDistributedShard(absl::string_view name);
// Whether `variant` stands between two dots of the name. In a GGUF file's name,
// such as "model-Q4_K_M.gguf", hyphens do as well, and case is ignored.
bool NamesVariant(absl::string_view name, absl::string_view variant);

// Such as "model-00002-of-00003.gguf".
struct GgufPartName {
  std::string ToString() const;

  std::string stem;
  // From 1.
  uint64_t number = 0;
  uint64_t count = 0;
  std::string extension = ".gguf";
};
std::optional<GgufPartName> ParseGgufPartName(absl::string_view name);

// A name that transformers, diffusers or PEFT gives to weights.
struct ConventionalName {
  // Lower is better.
  size_t rank;
  // "fp16" in "model.fp16.safetensors". Empty for the plain name.
  std::string variant;
  bool is_adapter;
};
std::optional<ConventionalName> ParseConventionalName(absl::string_view name);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_FILE_NAMES_H_
