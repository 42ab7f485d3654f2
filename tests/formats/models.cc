#include "tests/formats/models.h"

#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/tensor/fill.h"
#include "simdjson.h"
#include "tests/support/files.h"

namespace loadstone {
namespace {

constexpr char kModels[] = "tests/fixtures/models";

std::map<std::string, Fixture> LoadFixtures() {
  std::map<std::string, Fixture> fixtures;
  simdjson::dom::parser parser;
  for (const auto file :
       parser.load("tests/fixtures/expected.json").get_object()) {
    Fixture& fixture = fixtures[std::string(file.key)];
    fixture.format = std::string_view(file.value["format"]);
    for (const auto tensor : file.value["tensors"].get_object()) {
      fixture.tensors[std::string(tensor.key)] = std::string_view(tensor.value);
    }
  }
  return fixtures;
}

}  // namespace

absl::StatusOr<Summary> Summarize(const Checkpoint& checkpoint) {
  Summary summary;
  for (const NamedTensor& named : checkpoint.tensors) {
    summary[named.name] = "unsupported";
    if (!named.tensor.has_value()) continue;
    ASSIGN_OR_RETURN(const std::string bytes,
                     FillString(*named.tensor, Context()));
    summary[named.name] = absl::StrCat(DataTypeName(named.tensor->dtype()), " ",
                                       ShapeText(named.tensor->shape()), " ",
                                       Sha256Hex(bytes).substr(0, 16));
  }
  return summary;
}

const std::map<std::string, Fixture>& Fixtures() {
  static const std::map<std::string, Fixture> kFixtures = LoadFixtures();
  return kFixtures;
}

std::string FixtureBytes(const std::string& path) {
  return ReadFile(JoinPath(kModels, path));
}

FolderPtr FolderOf(const std::map<std::string, std::string>& files) {
  std::map<std::string, FilePtr> opened;
  for (const auto& [path, bytes] : files)
    opened[path] = MakeMemoryFile(path, bytes);
  return MakeFixedFolder(std::move(opened));
}

FolderPtr FixtureFolder() {
  std::map<std::string, std::string> files;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(kModels)) {
    if (!entry.is_regular_file()) continue;
    files[entry.path().lexically_relative(kModels)] = ReadFile(entry.path());
  }
  return FolderOf(files);
}

ReadOptions TestOptions(std::string top_level_key) {
  return {std::move(top_level_key),
          std::make_shared<SpillArea>(std::filesystem::temp_directory_path(),
                                      kGiB)};
}

absl::StatusOr<Checkpoint> ReadPath(const Folder& folder,
                                    const std::string& path,
                                    const ReadOptions& options,
                                    const Context& context) {
  ASSIGN_OR_RETURN(const ModelEntry entry, ChooseEntry(folder, path, context));
  return ReadCheckpoint(folder, entry, options, context);
}

absl::StatusOr<Checkpoint> ReadBytes(std::string bytes,
                                     const Context& context) {
  return ReadCheckpoint(*FolderOf({}),
                        {"file", MakeMemoryFile("file", std::move(bytes))},
                        TestOptions(), context);
}

}  // namespace loadstone
