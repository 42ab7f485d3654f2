#ifndef LOADSTONE_CORE_FORMATS_READER_H_
#define LOADSTONE_CORE_FORMATS_READER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/formats/common/file_names.h"
#include "core/formats/common/read_options.h"
#include "core/io/byte_file.h"
#include "core/io/folder.h"
#include "core/tensor/named_tensor.h"
#include "loadstone/v1/config.pb.h"

namespace loadstone {

// The file that a model is read from: a checkpoint, a graph or a shard index.
struct ModelEntry {
  // Within its folder.
  std::string path;
  FilePtr file;
  // Set for a DeepSpeed ZeRO checkpoint, which no one file stands for. Then
  // `path` is its folder, and `file` its first model file.
  bool is_zero_folder = false;
  // About weights in the folder that the choice passed over.
  std::vector<std::string> warnings;
};

// Opens `path` if it is a file. If it is a folder (empty for the top), picks
// the file with a conventional name, or else the only candidate;
// docs/formats.md has the rules. A `variant`, such as "fp16", narrows the
// choice to its files. Choosing at the result's `path` gives the same entry
// again.
//
// MODEL_NOT_FOUND: there is nothing at `path`, or no model file in it.
// MODEL_AMBIGUOUS: several files would do; the message lists them.
absl::StatusOr<ModelEntry> ChooseEntry(const Folder& folder,
                                       const std::string& path,
                                       const Context& context,
                                       absl::string_view variant = "");

// Lists a model's tensors, reading headers only. Shards and external data are
// opened through `folder`, which the result does not refer to. Errors name the
// file.
//
// NOT_A_MODEL: an empty file, a web page, a Git LFS pointer and the like.
// FORMAT_UNSUPPORTED: a format that is known but not read, such as HDF5.
// FILE_TRUNCATED, FILE_MALFORMED, FILE_MISSING, LIMIT_EXCEEDED.
// KEY_NOT_FOUND: the message lists the top-level keys that there are.
// NAME_COLLISION: two tensors have one dotted name.
absl::StatusOr<Checkpoint> ReadCheckpoint(const Folder& folder,
                                          const ModelEntry& entry,
                                          const ReadOptions& options,
                                          const Context& context);

// A model's values other than tensors, depth first, the root first: what its
// pickle holds or, without one, its metadata. Every entry fits a default gRPC
// message. Fails as ReadCheckpoint() does.
absl::StatusOr<std::vector<v1::ConfigEntry>> ReadConfig(
    const Folder& folder, const ModelEntry& entry, const ReadOptions& options,
    const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_READER_H_
