#include "core/folder/model_folder.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "core/base/digest.h"

namespace loadstone {
namespace {

// That of a Git object's name, which the hub's clients expect.
constexpr size_t kObjectNameLength = 40;

}  // namespace

FolderFile FolderFile::Stored(std::string path, FilePtr file) {
  const std::string identity = file->identity();
  const Shape shape = {static_cast<int64_t>(file->size())};
  OutputFile content(std::move(path));
  content.AppendTensor(
      "", *LazyTensor::Stored(std::move(file), 0, DATA_TYPE_U8, shape));
  return Made(std::move(content), identity);
}

FolderFile FolderFile::Made(OutputFile content, absl::string_view version) {
  Sha256 hash;
  hash.UpdateField(content.path());
  hash.UpdateField(version);
  return {std::move(content), hash.Hex().substr(0, kObjectNameLength)};
}

ModelFolder::ModelFolder(std::vector<FolderFile> files,
                         std::vector<std::string> warnings, std::string commit)
    : warnings_(std::move(warnings)), commit_(std::move(commit)) {
  absl::c_sort(files, [](const FolderFile& a, const FolderFile& b) {
    return a.content.path() < b.content.path();
  });
  Sha256 hash;
  for (FolderFile& file : files) {
    hash.UpdateField(file.etag);
    files_.push_back(std::move(file.content));
    etags_.push_back(std::move(file.etag));
  }
  if (commit_.empty()) commit_ = hash.Hex().substr(0, kObjectNameLength);
}

std::optional<size_t> ModelFolder::Find(absl::string_view path) const {
  const auto found = absl::c_partition_point(
      files_, [path](const OutputFile& file) { return file.path() < path; });
  if (found == files_.end() || found->path() != path) return std::nullopt;
  return found - files_.begin();
}

uint64_t ModelFolder::MemoryBytes() const {
  // A piece keeps its tensor's recipe alive.
  constexpr uint64_t kBytesPerPiece = sizeof(OutputFile::Piece) + 384;
  uint64_t bytes = sizeof(ModelFolder);
  for (const OutputFile& file : files_) {
    for (const OutputFile::Piece& piece : file.pieces()) {
      // Its name stands in the piece, in a header and in an index.
      bytes += kBytesPerPiece + 3 * piece.name.size();
    }
  }
  return bytes;
}

}  // namespace loadstone
