#include "core/formats/sharded_checkpoint.h"

#include <algorithm>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/shard_index.h"

namespace loadstone {
namespace {

// Opening a remote file takes a round trip or two, so several are opened at
// once. Parsing stays serial, which bounds its memory.
absl::StatusOr<std::vector<FilePtr>> OpenShards(
    const Folder& folder, const std::string& index_path,
    absl::Span<const std::string> names, const Context& context) {
  constexpr size_t kOpenedAtOnce = 8;
  std::vector<FilePtr> files;
  std::vector<std::string> missing;
  for (size_t first = 0; first < names.size(); first += kOpenedAtOnce) {
    std::vector<std::future<absl::StatusOr<FilePtr>>> opening;
    for (const std::string& name : names.subspan(first, kOpenedAtOnce)) {
      opening.push_back(std::async(
          [&] { return OpenSibling(folder, index_path, name, context); }));
    }
    for (size_t i = 0; i < opening.size(); ++i) {
      absl::StatusOr<FilePtr> file = opening[i].get();
      if (HasReason(file.status(), reason::kFileMissing)) {
        missing.push_back(names[first + i]);
      } else {
        ASSIGN_OR_RETURN(files.emplace_back(), std::move(file));
      }
    }
    RETURN_IF_ERROR(context.Check());
  }
  if (missing.empty()) return files;
  return Error(reason::kFileMissing, "of the index's ", names.size(),
               " shards, ", QuoteSome(missing),
               missing.size() == 1 ? " is" : " are",
               " missing; put every shard beside the index, or in its bundle");
}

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
