#ifndef LOADSTONE_CORE_LOADER_VIEW_FOLDER_H_
#define LOADSTONE_CORE_LOADER_VIEW_FOLDER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/folder/model_folder.h"
#include "core/folder/side_files.h"
#include "core/loader/lookup.h"

namespace loadstone {

struct FolderOptions {
  // Of a shard's tensors together.
  uint64_t max_shard_bytes = 5'000'000'000;
  SideFileRule side_files;
};

// `view` of `source` as a model folder: the side files, config.json rewritten
// to match, and the weights as safetensors. A pipeline keeps its subfolders,
// and the view applies to each component that has weights.
//
// Fails as an export does, with MODEL_DOES_NOT_FIT or TENSOR_UNSUPPORTED, in
// place of giving a folder that lacks tensors.
absl::StatusOr<Loaded<ModelFolder>> LoadViewFolder(Lookup& lookup,
                                                   const Source& source,
                                                   const v1::View& view,
                                                   const FolderOptions& options,
                                                   const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_VIEW_FOLDER_H_
