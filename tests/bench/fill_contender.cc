#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <utility>

#include "core/base/status.h"
#include "core/formats/reader.h"
#include "core/tensor/fill.h"
#include "core/view/view.h"
#include "tests/bench/contender.h"
#include "tests/bench/view_json.h"

namespace loadstone::bench {
namespace {

FolderPtr FolderInMemory(const std::string& path) {
  std::map<std::string, FilePtr> files;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    std::string bytes(entry.file_size(), '\0');
    std::ifstream(entry.path(), std::ios::binary)
        .read(bytes.data(), bytes.size());
    const std::string name = entry.path().filename();
    files[name] = MakeMemoryFile(name, std::move(bytes));
  }
  return MakeFixedFolder(std::move(files));
}

}  // namespace

// One thread and one tensor at a time, from memory into memory that is ready,
// as the libraries beside it work.
absl::Status FillView(Arguments arguments) {
  const FolderPtr folder = FolderInMemory(arguments[0]);
  ASSIGN_OR_RETURN(const v1::View steps, ParseView(arguments[1]));
  ASSIGN_OR_RETURN(const ModelEntry entry, ChooseEntry(*folder, "", {}));
  ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                   ReadCheckpoint(*folder, entry, {}, {}));
  ASSIGN_OR_RETURN(const ResolvedView view, ApplyView(checkpoint, steps, {}));
  uint64_t largest = 0;
  for (const NamedTensor& named : view.tensors())
    largest = std::max(largest, named.tensor->size_bytes());
  const absl::Span<char> memory = ReadyMemory(largest);

  return Compete([&](Stopwatch& stopwatch) -> absl::StatusOr<uint64_t> {
    std::fill(memory.begin(), memory.end(), 0);
    uint64_t digest = 0;
    for (const NamedTensor& named : view.tensors()) {
      const absl::Span<char> out = memory.first(named.tensor->size_bytes());
      RETURN_IF_ERROR(
          stopwatch.Time([&] { return Fill(*named.tensor, 0, out, {}); }));
      digest += TensorDigest(named.name, out);
    }
    return digest;
  });
}

}  // namespace loadstone::bench
