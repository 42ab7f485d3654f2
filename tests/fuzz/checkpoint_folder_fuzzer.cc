// The input is a folder to choose a model in, such as a distributed or a ZeRO
// checkpoint. Each file is the line "--file--", a line with its path, and its
// bytes.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "tests/fuzz/read_model.h"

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
    }
  }
  return 0;
}
