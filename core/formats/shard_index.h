#ifndef LOADSTONE_CORE_FORMATS_SHARD_INDEX_H_
#define LOADSTONE_CORE_FORMATS_SHARD_INDEX_H_

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"

namespace loadstone {

// What a `*.index.json` says.
struct ShardIndex {
  // Distinct and normalised, relative to the index's folder.
  std::vector<std::string> shards;
  // A tensor's name to its position in `shards`.
  absl::flat_hash_map<std::string, size_t> shard_of;
  // Without the totals, which a view would make untrue.
  std::map<std::string, std::string> metadata;
};

// `head` is a file's first bytes. True of every JSON object.
bool LooksLikeShardIndex(absl::string_view head);

// NOT_A_MODEL: the file is some other JSON.
// INVALID_PATH: a shard's name leaves the folder.
absl::StatusOr<ShardIndex> ReadShardIndex(const ByteFile& file,
                                          const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_SHARD_INDEX_H_
