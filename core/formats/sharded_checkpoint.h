#ifndef LOADSTONE_CORE_FORMATS_SHARDED_CHECKPOINT_H_
#define LOADSTONE_CORE_FORMATS_SHARDED_CHECKPOINT_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/formats/reader.h"
#include "core/io/folder.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

using ShardReader =
    absl::FunctionRef<absl::StatusOr<Checkpoint>(const FilePtr&)>;

// Joins the shards that the index at `entry` names. Where two shards have one
// name the index decides, and a tensor that it omits is listed all the same;
// both give a warning.
//
// FILE_MISSING: a shard is not there.
// FILE_MALFORMED: a shard lacks a tensor that the index places in it.
absl::StatusOr<Checkpoint> ReadShardedCheckpoint(const Folder& folder,
                                                 const ModelEntry& entry,
                                                 ShardReader read_shard,
                                                 const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_SHARDED_CHECKPOINT_H_
