#ifndef LOADSTONE_CORE_SOURCES_HUB_NOTES_H_
#define LOADSTONE_CORE_SOURCES_HUB_NOTES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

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
  void SetRefused(const std::string& repo, bool refused);

  // The rest take names with a commit.
  // The inner value is empty if the commit has no such file.
  std::optional<std::optional<HubFile>> File(const HubPath& name);
  void SetFile(const HubPath& name, const std::optional<HubFile>& file);

  std::optional<HubFiles> Files(const HubPath& name);
  void SetFiles(const HubPath& name, const HubFiles& files);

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
