#include "core/sources/cached_models.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "core/base/arithmetic.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/locked_folder.h"
#include "core/sources/hub_source.h"

namespace loadstone {
namespace {

constexpr char kRecordSuffix[] = ".model1";
// Bounds the records, on the disk and in memory. A model whose record is
// forgotten keeps its blocks, and is listed again after its next use.
constexpr uint64_t kMostRecordBytes = 16 * kMiB;
constexpr uint64_t kRecordPageBytes = 4 * kKiB;

// Whether two uses of a model saw the same version.
bool Agree(const ModelRecord& known, const ModelRecord& use) {
  return known.commit == use.commit &&
         absl::c_all_of(use.files, [&](const auto& file) {
           const auto found = known.files.find(file.first);
           return found == known.files.end() ||
                  found->second.key == file.second.key;
         });
}

// Returns whether `known` has changed.
bool Absorb(ModelRecord& known, ModelRecord use) {
  const size_t before = known.files.size() + known.notes.size();
  known.files.merge(use.files);
  // A caller can make up any number of missing files, and each gets a note.
  const size_t most_notes = 64 + 2 * known.files.size();
  for (const std::string& note : use.notes) {
    if (known.notes.size() < most_notes) known.notes.insert(note);
  }
  return known.files.size() + known.notes.size() != before;
}

// The name under which a model is listed, and the commit that `model` gives.
absl::StatusOr<std::pair<std::string, std::string>> ListedName(
    absl::string_view model) {
  if (!absl::StartsWith(model, kHubScheme))
    return std::pair(std::string(absl::StripSuffix(model, "/")), std::string());
  ASSIGN_OR_RETURN(const HubPath name, HubPath::Parse(model));
  if (name.is_pinned()) return std::pair(WithoutRevision(name), name.revision);
  if (name.revision == "main" && !absl::StrContains(model, "@main"))
    return std::pair(WithoutRevision(name), std::string());
  return Error(reason::kInvalidRequest, "the disk cache knows ", Quote(model),
               " by commit; give the commit that it lists, or no revision for "
               "every version");
}

}  // namespace

absl::StatusOr<std::unique_ptr<CachedModels>> CachedModels::Open(
    const std::string& folder, uint64_t capacity) {
  std::unique_ptr<CachedModels> self(
      new CachedModels(JoinPath(folder, "models")));
  RETURN_IF_ERROR(self->ReadRecords());
  ASSIGN_OR_RETURN(self->disk_, DiskCache::Open(JoinPath(folder, "blocks"),
                                                capacity, self->Pins()));
  return self;
}

absl::Status CachedModels::ReadRecords() {
  if (mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST)
    return SystemError(errno, "make the disk cache's folder");
  ASSIGN_OR_RETURN(const std::vector<std::string> names,
                   NamesInFolder(folder_));
  for (const std::string& name : names) {
    const std::string path = JoinPath(folder_, name);
    if (!absl::StrContains(name, kRecordSuffix)) continue;
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status = {};
    if (!file.valid() || fstat(file.get(), &status) != 0)
      return SystemError(errno, "read the disk cache's record of a model");
    std::string bytes(std::min<uint64_t>(status.st_size, 4 * kMostRecordBytes),
                      '\0');
    RETURN_IF_ERROR(file.ReadAt(0, absl::MakeSpan(bytes)).status());
    std::optional<ModelRecord> record = ParseRecord(bytes);
    // A crash may have left a draft, or an empty record of a model without
    // pins.
    if (!record || !name.ends_with(kRecordSuffix)) {
      unlink(path.c_str());
      continue;
    }
    const absl::Time time = absl::TimeFromTimespec(status.st_mtim);
    const uint64_t cost = RoundUp(bytes.size(), kRecordPageBytes);
    cost_ += cost;
    const std::string model = record->model;
    by_model_.emplace(model, Known{*std::move(record), path, cost, time, time});
  }
  return absl::OkStatus();
}

void CachedModels::NoteUse(ModelRecord use) {
  const absl::MutexLock lock(&mutex_);
  Known* known = nullptr;
  for (auto [each, end] = by_model_.equal_range(use.model); each != end;
       ++each) {
    if (Agree(each->second.record, use) &&
        (known == nullptr || each->second.last_use > known->last_use)) {
      known = &each->second;
    }
  }
  if (known == nullptr) {
    Known fresh = {{use.model, use.commit, use.source},
                   JoinPath(folder_, RandomHex(16) + kRecordSuffix)};
    known = &by_model_.emplace(use.model, std::move(fresh))->second;
  }
  known->last_use = absl::Now();
  if (Absorb(known->record, std::move(use))) {
    const bool pinned = known->record.IsPinned();
    // Without its file, the model is merely unlisted after a restart.
    Save(*known, /*durable=*/pinned).IgnoreError();
    if (pinned) disk_->SetPins(Pins());
    Prune(*known);
  } else if (known->last_use - known->stamped > absl::Minutes(1)) {
    utimensat(AT_FDCWD, known->path.c_str(), nullptr, 0);
    known->stamped = known->last_use;
  }
}

std::vector<CachedModel> CachedModels::List(
    absl::string_view prefix, const std::pair<std::string, std::string>& after,
    size_t limit) {
  const std::string start = ShortHubName(prefix);
  const auto order = [](const CachedModel& each) {
    return std::tie(each.model, each.version);
  };
  std::vector<CachedModel> listed;
  const absl::MutexLock lock(&mutex_);
  for (auto each = by_model_.lower_bound(std::max(start, after.first));
       each != by_model_.end() && each->first.starts_with(start); ++each) {
    // A model's versions are in no order, so all of them must be seen.
    if (listed.size() >= limit && each->first != listed.back().model) break;
    CachedModel model = Describe(each->second);
    if ((model.cached_bytes > 0 || model.pinned) &&
        order(model) > std::tie(after.first, after.second)) {
      listed.push_back(std::move(model));
    }
  }
  absl::c_sort(listed, [&](const CachedModel& a, const CachedModel& b) {
    return order(a) < order(b);
  });
  listed.resize(std::min(listed.size(), limit));
  return listed;
}

absl::StatusOr<CachedModels::Evicted> CachedModels::Evict(
    absl::string_view model, std::string version) {
  Evicted evicted;
  std::vector<ModelRecord::File> files;
  {
    const absl::MutexLock lock(&mutex_);
    ASSIGN_OR_RETURN(const auto found, Find(model, std::move(version)));
    for (const auto& known : found) {
      const ModelRecord& record = known->second.record;
      if (!record.IsPinned()) continue;
      return Error(reason::kModelPinned, Quote(record.model),
                   " is pinned at version ", Quote(record.Version()),
                   "; unpin it first, or evict only another version");
    }
    for (const auto& known : found) {
      for (const auto& [name, file] : known->second.record.files)
        files.push_back(file);
      evicted.sources.push_back(known->second.record.source);
      Forget(known);
    }
  }
  // Every call on a remote model takes the lock, and this may take seconds.
  for (const ModelRecord::File& file : files)
    evicted.freed_bytes += disk_->Evict(file.key, file.size);
  return evicted;
}

absl::Status CachedModels::Unpin(absl::string_view model, std::string version) {
  const absl::MutexLock lock(&mutex_);
  ASSIGN_OR_RETURN(const auto found, Find(model, std::move(version)));
  absl::Status status;
  for (const auto& known : found) {
    ModelRecord& record = known->second.record;
    if (!record.IsPinned()) continue;
    for (auto& [name, file] : record.files) file.pinned = false;
    // On a full disk, deleting the record still removes the pin for good.
    if (!Save(known->second, /*durable=*/true).ok() &&
        unlink(known->second.path.c_str()) != 0) {
      status = SystemError(errno, "remove a pin from the disk");
    }
  }
  disk_->SetPins(Pins());
  return status;
}

absl::Status CachedModels::Pin(absl::string_view resolved_model,
                               absl::flat_hash_set<std::string> identities) {
  ASSIGN_OR_RETURN(const auto named, ListedName(resolved_model));
  const absl::MutexLock lock(&mutex_);
  // A file may be known under several names. The caller's own comes first.
  std::vector<Known*> candidates;
  for (auto& [model, known] : by_model_) candidates.push_back(&known);
  const auto rank = [&named](const Known* known) {
    return std::pair(known->record.model == named.first &&
                         known->record.commit == named.second,
                     known->last_use);
  };
  absl::c_sort(candidates, [&](const Known* a, const Known* b) {
    return rank(a) > rank(b);
  });

  const uint64_t before = disk_->pinned_bytes();
  std::vector<Known*> chosen;
  std::vector<ModelRecord::File*> added;
  for (Known* known : candidates) {
    for (auto& [name, file] : known->record.files) {
      if (identities.erase(file.identity) == 0) continue;
      if (!std::exchange(file.pinned, true)) added.push_back(&file);
      if (chosen.empty() || chosen.back() != known) chosen.push_back(known);
    }
  }
  if (chosen.empty()) {
    return Error(reason::kInvalidRequest, Quote(resolved_model),
                 " is not read from the hub or from a bucket; only hf:// and "
                 "s3:// models can be pinned");
  }
  CachePins pins = Pins();
  absl::Status status;
  if (!added.empty() && pins.bytes > most_pinned_bytes()) {
    status = Error(
        reason::kCacheFull, "pinning ", Quote(resolved_model), " takes ",
        pins.bytes - before, " bytes, and ", before,
        " are pinned already, but pins may take only ", most_pinned_bytes(),
        ", which is nine tenths of the limit disk-cache-bytes; unpin "
        "another model, or raise the limit");
  }
  for (Known* known : chosen) {
    if (status.ok() && !added.empty()) status = Save(*known, /*durable=*/true);
  }
  if (!status.ok()) {
    for (ModelRecord::File* file : added) file->pinned = false;
    for (Known* known : chosen) Save(*known, /*durable=*/true).IgnoreError();
    return status;
  }
  disk_->SetPins(std::move(pins));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<CachedModel>> CachedModels::ConfirmPins(
    const absl::flat_hash_set<std::string>& identities) {
  const absl::MutexLock lock(&mutex_);
  std::vector<CachedModel> models;
  for (const auto& [model, known] : by_model_) {
    bool pins_any = false;
    for (const auto& [name, file] : known.record.files) {
      if (!file.pinned || !identities.contains(file.identity)) continue;
      pins_any = true;
      if (disk_->HeldBytes(file.key, file.size) == file.size) continue;
      return Error(reason::kCacheFull, Quote(name),
                   " is pinned, but the disk did not take all of it; free some "
                   "space under --cache-dir, and pin it again");
    }
    if (pins_any) models.push_back(Describe(known));
  }
  return models;
}

absl::StatusOr<std::vector<CachedModels::ByModel::iterator>> CachedModels::Find(
    absl::string_view model, std::string version) {
  ASSIGN_OR_RETURN(const auto named, ListedName(model));
  const auto& [name, commit] = named;
  if (version.empty()) version = commit;
  std::vector<ByModel::iterator> found;
  for (auto [each, end] = by_model_.equal_range(name); each != end; ++each) {
    if (version.empty() || (each->second.record.Version() == version &&
                            (commit.empty() || commit == version))) {
      found.push_back(each);
    }
  }
  if (!found.empty()) return found;
  return Error(reason::kModelNotFound, "this replica's disk cache has no ",
               Quote(model),
               version.empty() ? "" : " of version " + Quote(version),
               "; give a model and version as the cache lists them");
}

CachedModel CachedModels::Describe(const Known& known) const {
  const ModelRecord& record = known.record;
  CachedModel model = {.model = record.model,
                       .version = record.Version(),
                       .file_count = record.files.size(),
                       .last_use = known.last_use,
                       .pinned = record.IsPinned()};
  for (const auto& [name, file] : record.files) {
    model.cached_bytes += disk_->HeldBytes(file.key, file.size);
    model.total_bytes += file.size;
  }
  return model;
}

CachePins CachedModels::Pins() const {
  CachePins pins;
  const auto add = [&pins](const std::string& key, uint64_t size) {
    if (pins.keys.insert(key).second) pins.bytes += DiskCache::CostOfFile(size);
  };
  for (const auto& [model, known] : by_model_) {
    if (!known.record.IsPinned()) continue;
    for (const auto& [name, file] : known.record.files) {
      if (file.pinned) add(file.key, file.size);
    }
    for (const std::string& note : known.record.notes) add(note, 0);
  }
  return pins;
}

absl::Status CachedModels::Save(Known& known, bool durable) {
  const std::string bytes = SerializeRecord(known.record);
  cost_ -= known.cost;
  known.cost = RoundUp(bytes.size(), kRecordPageBytes);
  cost_ += known.cost;
  known.stamped = known.last_use;
  return WriteRecordFile(known.path, bytes, durable);
}

void CachedModels::Forget(ByModel::iterator known) {
  unlink(known->second.path.c_str());
  cost_ -= known->second.cost;
  by_model_.erase(known);
}

void CachedModels::Prune(const Known& spared) {
  while (cost_ > kMostRecordBytes) {
    auto oldest = by_model_.end();
    for (auto each = by_model_.begin(); each != by_model_.end(); ++each) {
      if (&each->second != &spared && !each->second.record.IsPinned() &&
          (oldest == by_model_.end() ||
           each->second.last_use < oldest->second.last_use)) {
        oldest = each;
      }
    }
    if (oldest == by_model_.end()) return;
    Forget(oldest);
  }
}

}  // namespace loadstone
