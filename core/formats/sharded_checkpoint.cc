#include "core/formats/sharded_checkpoint.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/open_shards.h"
#include "core/formats/shard_index.h"

namespace loadstone {
namespace {

// Gathers the shards' tensors and compares them with the index.
class ShardMerger {
 public:
  ShardMerger(const ShardIndex& index, const Context& context)
      : index_(index), tally_(context) {
    merged_.metadata = index.metadata;
  }

  absl::Status Add(size_t position, Checkpoint shard) {
    if (position == 0) merged_.format = shard.format;
    merged_.metadata.merge(shard.metadata);
    for (const std::string& warning : shard.warnings) {
      merged_.warnings.push_back(
          absl::StrCat(Quote(index_.shards[position]), ": ", warning));
    }
    for (NamedTensor& named : shard.tensors) {
      RETURN_IF_ERROR(tally_.Add(named.name));
      const auto placed = index_.shard_of.find(named.name);
      if (placed == index_.shard_of.end()) {
        unlisted_.push_back(named.name);
      } else if (placed->second != position) {
        superseded_.push_back(std::move(named.name));
        continue;
      }
      merged_.tensors.push_back(std::move(named));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Checkpoint> Finish() && {
    if (merged_.tensors.size() - unlisted_.size() < index_.shard_of.size()) {
      return AbsentTensors();
    }
    if (!unlisted_.empty()) {
      if (const std::string* name = FindRepeatedName(merged_.tensors)) {
        return Error(reason::kNameCollision, "two shards hold a tensor ",
                     Quote(*name),
                     " that the index omits; add it to the index");
      }
      merged_.warnings.push_back(
          absl::StrCat("the shards hold tensors that the index omits, which "
                       "are listed too: ",
                       QuoteSome(unlisted_)));
    }
    if (!superseded_.empty()) {
      merged_.warnings.push_back(absl::StrCat(
          "tensors in several shards are read from the one that the index "
          "names: ",
          QuoteSome(superseded_)));
    }
    return std::move(merged_);
  }

 private:
  absl::Status AbsentTensors() const {
    absl::flat_hash_set<absl::string_view> found;
    for (const NamedTensor& named : merged_.tensors) found.insert(named.name);
    std::vector<std::string> absent;
    for (const auto& [name, shard] : index_.shard_of) {
      if (!found.contains(name)) absent.push_back(name);
    }
    std::sort(absent.begin(), absent.end());
    return Error(reason::kFileMalformed, "tensors are missing from the shards ",
                 "that the index gives for them: ", QuoteSome(absent),
                 " (the first from ",
                 Quote(index_.shards[index_.shard_of.at(absent[0])]),
                 "); get the index and the shards from one revision");
  }

  const ShardIndex& index_;
  TensorTally tally_;
  Checkpoint merged_;
  std::vector<std::string> unlisted_;
  std::vector<std::string> superseded_;
};

}  // namespace

absl::StatusOr<Checkpoint> ReadShardedCheckpoint(const Folder& folder,
                                                 const ModelEntry& entry,
                                                 ShardReader read_shard,
                                                 const Context& context) {
  ASSIGN_OR_RETURN(const ShardIndex index,
                   ReadShardIndex(*entry.file, context));
  ASSIGN_OR_RETURN(const std::vector<FilePtr> files,
                   OpenShards(folder, entry.path, index.shards, context));
  ShardMerger merger(index, context);
  for (size_t i = 0; i < files.size(); ++i) {
    absl::StatusOr<Checkpoint> shard = read_shard(files[i]);
    RETURN_IF_ERROR(Annotate(shard.status(),
                             absl::StrCat("shard ", Quote(index.shards[i]))));
    RETURN_IF_ERROR(merger.Add(i, *std::move(shard)));
  }
  return std::move(merger).Finish();
}

}  // namespace loadstone
