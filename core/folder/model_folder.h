#ifndef LOADSTONE_CORE_FOLDER_MODEL_FOLDER_H_
#define LOADSTONE_CORE_FOLDER_MODEL_FOLDER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/io/byte_file.h"
#include "core/tensor/output_file.h"

namespace loadstone {

// A file of a model folder.
struct FolderFile {
  // `file` as it is stored, under the name `path`.
  static FolderFile Stored(std::string path, FilePtr file);
  // `version` must differ whenever the bytes do, and be the same on every
  // replica.
  static FolderFile Made(OutputFile content, absl::string_view version);

  OutputFile content;
  // 40 hex digits, since the hub's clients name their cached files by it.
  std::string etag;
};

// A model as the folder of files that other libraries open. Nothing is on disk:
// any byte range of a file is made on demand. Immutable and thread-safe.
class ModelFolder {
 public:
  // The files' paths must differ. An empty `commit` is derived from the files.
  ModelFolder(std::vector<FolderFile> files, std::vector<std::string> warnings,
              std::string commit = "");

  // 40 hex digits that change whenever any file does, as a hub's commit does.
  const std::string& commit() const { return commit_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  // In byte order of their paths. An `index` is a position in this list.
  absl::Span<const OutputFile> files() const { return files_; }
  const std::string& etag(size_t index) const { return etags_[index]; }
  std::optional<size_t> Find(absl::string_view path) const;

  // An estimate of the memory that this holds, for a cache.
  uint64_t MemoryBytes() const;

 private:
  std::vector<OutputFile> files_;
  std::vector<std::string> etags_;
  std::vector<std::string> warnings_;
  std::string commit_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FOLDER_MODEL_FOLDER_H_
