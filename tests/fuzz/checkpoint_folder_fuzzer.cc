// The input is a folder to choose a model in, such as a distributed, a ZeRO or
// a quantised checkpoint. Each file is the line "--file--", a line with its
// path, and its bytes.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "core/view/view.h"
#include "google/protobuf/text_format.h"
#include "tests/fuzz/read_model.h"

namespace loadstone::fuzz {
namespace {

// Decodes any quantised weights: as they are, and once they are cut or joined.
void ReadDequantized(const Folder& folder, const ModelEntry& entry) {
  const Context context(SmallLimits());
  static const auto kSpillArea =
      std::make_shared<SpillArea>(std::filesystem::temp_directory_path(), kGiB);
  const auto checkpoint =
      ReadCheckpoint(folder, entry, {.spill_area = kSpillArea}, context);
  if (!checkpoint.ok() ||
      absl::c_none_of(checkpoint->tensors, [](const NamedTensor& named) {
        return named.encoding != nullptr;
      })) {
    return;
  }
  for (const char* first : {
           "select {}",
           "shard { pattern: '[.]weight$' axis: 0 index: 1 count: 2 }",
           "shard { pattern: '[.]weight$' axis: 1 index: 1 count: 2 }",
           "concat { patterns: '^.*[.]weight$' replacement: 'weight' }",
           "concat { patterns: '^.*[.]weight$' replacement: 'w' axis: 1 }",
           "concat { patterns: '^.*[.]weight$' replacement: 'w' stack: true }",
       }) {
    v1::View view;
    Require(
        google::protobuf::TextFormat::ParseFromString(first, view.add_steps()));
    view.add_steps()->mutable_dequantize()->set_dtype(DATA_TYPE_BF16);
    const auto resolved = ApplyView(*checkpoint, view, context);
    if (!Succeeded(resolved.status())) continue;
    for (const NamedTensor& named : resolved->tensors()) {
      const absl::Status status = FillString(*named.tensor, context).status();
      Require(Succeeded(status) || !HasReason(status, reason::kFileTruncated));
    }
  }
}

}  // namespace
}  // namespace loadstone::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes = loadstone::fuzz::BytesOf(data, size);
  std::map<std::string, loadstone::FilePtr> files;
  for (const absl::string_view piece : absl::StrSplit(bytes, "--file--\n")) {
    const std::pair<absl::string_view, absl::string_view> file =
        absl::StrSplit(piece, absl::MaxSplits('\n', 1));
    const auto path = loadstone::NormalizePath(file.first);
    if (!path.ok() || path->empty() || !loadstone::IsValidUtf8(*path)) continue;
    files[*path] = loadstone::MakeMemoryFile(*path, std::string(file.second));
  }
  const loadstone::FolderPtr folder =
      loadstone::MakeFixedFolder(std::move(files));
  for (const char* variant : {"", "fp16"}) {
    const auto entry =
        loadstone::ChooseEntry(*folder, "", loadstone::Context(), variant);
    if (loadstone::fuzz::Succeeded(entry.status())) {
      loadstone::fuzz::ReadEntry(*folder, *entry, "model");
      if (*variant == 0) loadstone::fuzz::ReadDequantized(*folder, *entry);
    }
  }
  return 0;
}
