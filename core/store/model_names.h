#ifndef LOADSTONE_CORE_STORE_MODEL_NAMES_H_
#define LOADSTONE_CORE_STORE_MODEL_NAMES_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/io/folder.h"

namespace loadstone {

// Where a model's files are. Good for one call: resolve again for the next.
struct ResolvedModel {
  FolderPtr folder;
  // Equal for two results whose `folder` is the same root, upload, bundle,
  // commit or bucket. For cache keys; files have identities of their own.
  std::string folder_id;
  // Of a file or a folder within `folder`, which need not exist. Empty for the
  // top.
  std::string path;
  // The model's name with any moving part pinned.
  std::string resolved_model;
};

// One line of a listing.
struct ListedModel {
  enum class Kind { kFile, kUpload, kBundle, kPublished, kUnfinished };

  std::string model;
  Kind kind = Kind::kFile;
  uint64_t size_bytes = 0;
};

// Asks for the first `limit` names, in byte order, that start with `prefix` and
// come after `after`.
struct ListQuery {
  bool Admits(const std::string& name) const {
    return name.starts_with(prefix) && name > after;
  }

  std::string prefix;
  std::string after;
  size_t limit = SIZE_MAX;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_MODEL_NAMES_H_
