#include "core/formats/common/file_names.h"

#include <optional>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/types/span.h"
#include "core/io/folder.h"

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

bool EndsWithAny(absl::string_view name,
                 absl::Span<const absl::string_view> extensions) {
  return absl::c_any_of(extensions, [name](absl::string_view extension) {
    return absl::EndsWithIgnoreCase(name, extension);
  });
}

std::optional<ConventionalName> FindConventional(absl::string_view plain_name,
                                                 absl::string_view variant) {
  const auto* found = absl::c_find(kConventionalNames, plain_name);
  if (found == std::end(kConventionalNames)) return std::nullopt;
  return ConventionalName{
      static_cast<size_t>(found - std::begin(kConventionalNames)),
      std::string(variant), absl::StartsWith(plain_name, "adapter_")};
}

}  // namespace

FileKind KindOfFile(absl::string_view name) {
  if (IsIndexName(absl::AsciiStrToLower(name)) ||
      EndsWithAny(name, kModelExtensions)) {
    return FileKind::kModel;
  }
  if (EndsWithAny(name, {".nemo", ".npz", ".npy", ".tar", ".zip"})) {
    return FileKind::kContainer;
  }
  if (EndsWithAny(name, {".gguf"})) return FileKind::kGguf;
  return EndsWithAny(name, {".joblib"}) ? FileKind::kJoblib : FileKind::kOther;
}

bool HasModelExtension(absl::string_view name) {
  // The other containers hold data sets more often than models.
  return KindOfFile(BaseName(name)) == FileKind::kModel ||
         EndsWithAny(name, {".nemo", ".npz"});
}

bool IsListedAsModel(absl::string_view name) {
  return HasModelExtension(name) ||
         KindOfFile(BaseName(name)) == FileKind::kGguf;
}

bool IsIndexName(absl::string_view name) {
  return absl::StrContains(name, ".index.") && absl::EndsWith(name, ".json");
}

bool IsOneOfSeveralShards(absl::string_view name) {
  constexpr absl::string_view kMark = "-of-";
  const size_t mark = name.rfind(kMark);
  if (mark == absl::string_view::npos) return false;
  name.remove_prefix(mark + kMark.size());
  uint64_t count = 0;
  return absl::SimpleAtoi(name.substr(0, name.find('.')), &count) && count > 1;
}

bool IsCompanion(absl::string_view name) {
  constexpr absl::string_view kPrefixes[] = {".",          "training_args.",
                                             "optimizer.", "scheduler.",
                                             "scaler.",    "rng_state"};
  return absl::c_any_of(kPrefixes, [name](absl::string_view prefix) {
    return absl::StartsWith(name, prefix);
  });
}

bool IsDistributedShard(absl::string_view name) {
  return absl::EndsWith(name, ".distcp");
}

bool NamesVariant(absl::string_view name, absl::string_view variant) {
  if (KindOfFile(name) != FileKind::kGguf)
    return absl::StrContains(name, absl::StrCat(".", variant, "."));
  const auto dotted = [](absl::string_view text) {
    return absl::StrReplaceAll(absl::AsciiStrToLower(text), {{"-", "."}});
  };
  return absl::StrContains("." + dotted(name),
                           absl::StrCat(".", dotted(variant), "."));
}

std::string GgufPartName::ToString() const {
  return absl::StrFormat("%s-%05d-of-%05d%s", stem, number, count, extension);
}

std::optional<GgufPartName> ParseGgufPartName(absl::string_view name) {
  constexpr size_t kEndSize = sizeof("-00001-of-00003.gguf") - 1;
  if (name.size() < kEndSize || KindOfFile(name) != FileKind::kGguf)
    return std::nullopt;
  const absl::string_view end = name.substr(name.size() - kEndSize);
  GgufPartName part{.stem = std::string(name.substr(0, name.size() - kEndSize)),
                    .extension = std::string(end.substr(15))};
  if (!absl::SimpleAtoi(end.substr(1, 5), &part.number) ||
      !absl::SimpleAtoi(end.substr(10, 5), &part.count) ||
      part.ToString() != name) {
    return std::nullopt;
  }
  return part;
}

std::optional<ConventionalName> ParseConventionalName(absl::string_view name) {
  if (auto plain = FindConventional(name, "")) return plain;
  if (IsOneOfSeveralShards(name)) return std::nullopt;
  // The libraries have put an index's variant in several places.
  for (size_t start = name.find('.'); start != absl::string_view::npos;) {
    const size_t end = name.find('.', start + 1);
    if (end == absl::string_view::npos || end == start + 1) break;
    if (auto found = FindConventional(
            absl::StrCat(name.substr(0, start), name.substr(end)),
            name.substr(start + 1, end - start - 1))) {
      return found;
    }
    start = end;
  }
  return std::nullopt;
}

}  // namespace loadstone
