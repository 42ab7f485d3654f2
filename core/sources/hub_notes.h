#ifndef LOADSTONE_CORE_SOURCES_HUB_NOTES_H_
#define LOADSTONE_CORE_SOURCES_HUB_NOTES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "core/remote/blocks/disk_cache.h"
#include "core/remote/hub/hub_client.h"

namespace loadstone {

// What a hub has said, kept in memory and in the disk cache. Any note may be
// lost to eviction, and then it reads as nothing. Thread-safe.
class HubNotes {
 public:
  HubNotes(std::string endpoint, std::shared_ptr<DiskCache> disk)
      : endpoint_(std::move(endpoint)), disk_(std::move(disk)) {}

  // The commit that a branch or tag last stood for, unless the hub has since
  // refused access to the repository. An empty `commit` forgets it.
  std::optional<std::string> LastCommit(const HubPath& name);
  void SetLastCommit(const HubPath& name, const std::string& commit);
  // `subject` is a file, or the top for a listing. Parts of a gated repository,
  // such as its card, are open to all. So a refusal is lifted only by an answer
  // about the same file, or by a listing, which checks access to the weights.
  void SetRefused(const HubPath& subject);
  void SetAnswered(const HubPath& subject);

  // The rest take names with a commit.
  // The inner value is empty if the commit has no such file.
  std::optional<std::optional<HubFile>> File(const HubPath& name);
  void SetFile(const HubPath& name, const std::optional<HubFile>& file);

  // Fails only if `reserve` does.
  absl::StatusOr<std::optional<HubFiles>> Files(const HubPath& name,
                                                const ReserveMemory& reserve);
  void SetFiles(const HubPath& name, const HubFiles& files);

  // The keys in the disk cache of the notes that say what `name`'s revision
  // means and which files `commit` has, and of the note on one file.
  std::vector<std::string> KeysOfRevision(const HubPath& name,
                                          const std::string& commit) const;
  std::string KeyOfFile(const HubPath& name) const;

 private:
  std::string Key(const char* kind, const HubPath& subject) const;
  std::optional<std::string> Recall(const std::string& key);
  void Note(const std::string& key, const std::string& text);

  const std::string endpoint_;
  const std::shared_ptr<DiskCache> disk_;

  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::string> notes_;
  uint64_t note_bytes_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_HUB_NOTES_H_
