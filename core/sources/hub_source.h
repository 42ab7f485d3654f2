#ifndef LOADSTONE_CORE_SOURCES_HUB_SOURCE_H_
#define LOADSTONE_CORE_SOURCES_HUB_SOURCE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/base/context.h"
#include "core/remote/blocks/disk_cache.h"
#include "core/remote/blocks/remote_files.h"
#include "core/remote/hub/hub_client.h"
#include "core/sources/allow_list.h"
#include "core/store/model_names.h"

namespace loadstone {

// The hub's commits as folders. A commit never changes, so what the hub says
// about one is noted, in memory and in the disk cache, and not asked again. A
// branch or tag costs one request a call. Thread-safe.
class HubSource {
 public:
  // `files` and `allowed` must outlive this, and this its folders.
  HubSource(std::shared_ptr<HubClient> client, std::shared_ptr<DiskCache> disk,
            RemoteFiles& files, const AllowList& allowed)
      : client_(std::move(client)),
        disk_(std::move(disk)),
        files_(files),
        allowed_(allowed) {}

  absl::StatusOr<ResolvedModel> Resolve(HubPath name, const Context& context);

 private:
  class CommitFolder;

  absl::StatusOr<std::string> CommitOf(const HubPath& name,
                                       const Context& context);
  // These two take pinned names.
  absl::StatusOr<FilePtr> Open(const HubPath& file, const Context& context);
  // Every path of the commit, each ended by a NUL, if `folder` is allowed.
  absl::StatusOr<std::string> AllPaths(const HubPath& folder,
                                       const Context& context);

  // These ask the hub, note what it says of the commit, and return the commit
  // and that note.
  using Answer = std::pair<std::string, std::string>;
  absl::StatusOr<Answer> AskAboutFile(HubPath file, const Context& context);
  absl::StatusOr<Answer> AskForPaths(HubPath top, const Context& context);

  std::string NoteKey(const char* kind, const HubPath& subject) const;
  std::optional<std::string> Recall(const std::string& key);
  void Note(const std::string& key, const std::string& text);

  const std::shared_ptr<HubClient> client_;
  const std::shared_ptr<DiskCache> disk_;
  RemoteFiles& files_;
  const AllowList& allowed_;

  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::string> notes_;
  uint64_t note_bytes_ = 0;
};

// The name that an AllowList knows `name` by.
std::string WithoutRevision(const HubPath& name);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_HUB_SOURCE_H_
