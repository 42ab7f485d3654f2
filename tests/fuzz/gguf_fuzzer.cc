// The input is a GGUF file or, with the line "--file--" between them, the parts
// of a split model.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "core/folder/gguf_config.h"
#include "core/formats/common/json.h"
#include "core/formats/gguf/reader.h"
#include "core/tensor/encoding.h"
#include "tests/fuzz/read_model.h"

namespace loadstone::fuzz {
namespace {

// A range that starts and ends within blocks must agree with the whole.
void Decode(const Encoding& encoding, const Context& context) {
  Require(static_cast<bool>(encoding.decode) == encoding.refusal.empty());
  if (!encoding.decode) return;
  const absl::StatusOr<LazyTensor> weight = encoding.decode(encoding);
  Require(weight.ok() && weight->shape() == encoding.shape);
  const absl::StatusOr<std::string> whole = FillString(*weight, context);
  Require(whole.ok());
  std::string range(whole->size() / 3, '\0');
  const uint64_t offset = whole->size() / 5;
  Require(Fill(*weight, offset, absl::MakeSpan(range), context).ok());
  Require(range == whole->substr(offset, range.size()));
}

void CheckLlamaConfig(const Checkpoint& checkpoint, const Context& context) {
  std::vector<NamedTensor> served = checkpoint.tensors;
  std::erase_if(served, [](const NamedTensor& named) { return !named.tensor; });
  const absl::StatusOr<std::string> config =
      MakeLlamaConfig(checkpoint.metadata, served, context);
  if (!Succeeded(config.status())) return;
  simdjson::dom::parser parser;
  Require(parser.parse(*config).error() == simdjson::SUCCESS);
}

void ReadParts(const std::vector<std::string>& parts) {
  std::map<std::string, FilePtr> files;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string name = GgufPartName{"m", i + 1, parts.size()}.ToString();
    files[name] = MakeMemoryFile(name, parts[i]);
  }
  const ModelEntry last{files.rbegin()->first, files.rbegin()->second};
  const FolderPtr folder = MakeFixedFolder(std::move(files));
  ReadEntry(*folder, last, "blk");

  const Context context(SmallLimits());
  const absl::StatusOr<Checkpoint> checkpoint =
      ReadCheckpoint(*folder, last, {}, context);
  if (!checkpoint.ok()) return;
  for (const NamedTensor& named : checkpoint->tensors) {
    if (named.encoding != nullptr) Decode(*named.encoding, context);
  }
  CheckLlamaConfig(*checkpoint, context);
}

}  // namespace
}  // namespace loadstone::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::vector<std::string> parts =
      absl::StrSplit(loadstone::fuzz::BytesOf(data, size), "--file--\n");
  if (!loadstone::LooksLikeGguf(parts.back())) return -1;
  loadstone::fuzz::ReadParts(parts);
  return 0;
}
