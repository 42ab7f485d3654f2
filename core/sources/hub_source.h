#ifndef LOADSTONE_CORE_SOURCES_HUB_SOURCE_H_
#define LOADSTONE_CORE_SOURCES_HUB_SOURCE_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/remote/blocks/remote_files.h"
#include "core/remote/hub/hub_client.h"
#include "core/remote/hub/hub_errors.h"  // IWYU pragma: export
#include "core/sources/allow_list.h"
#include "core/sources/cached_models.h"
#include "core/sources/hub_notes.h"
#include "core/sources/sources.h"
#include "core/store/model_names.h"

namespace loadstone {

// The hub's commits as folders. A commit never changes, so what the hub says
// about one is noted and not asked again; one listing describes all its files.
// A branch or tag costs one request a call, and means its last known commit
// while the hub is down. Thread-safe.
class HubSource {
 public:
  // `cached`, `allowed` and `memory`, which may be null, must outlive this, and
  // this its folders. `files` must be destroyed just before this, since its
  // downloads report here.
  HubSource(std::shared_ptr<HubClient> client, CachedModels& cached,
            RemoteFiles& files, const AllowList& allowed, MemoryBudget* memory,
            WarningSink warn)
      : client_(std::move(client)),
        notes_(client_->endpoint(), cached.disk()),
        cached_(cached),
        files_(files),
        allowed_(allowed),
        memory_(memory),
        warn_(std::move(warn)) {}

  absl::StatusOr<ResolvedModel> Resolve(HubPath name, const Context& context);

 private:
  class CommitFolder;
  class ListingMemory;

  absl::StatusOr<std::string> CommitOf(const HubPath& name,
                                       const Context& context);
  // `name` has a commit.
  RemoteObject Describe(const HubPath& name, const HubFile& file);

  // These ask the hub, and note what it says of the commit.
  absl::StatusOr<std::string> AskForCommit(const HubPath& name,
                                           const Context& context);
  absl::StatusOr<HubClient::Lookup> AskAboutFile(const HubPath& file,
                                                 const Context& context);
  absl::StatusOr<HubClient::Listing> AskForFiles(const HubPath& top,
                                                 const ReserveMemory& reserve,
                                                 const Context& context);
  // Returns `status`, having noted whether it withdraws access.
  absl::Status NoteRefusal(const HubPath& subject, absl::Status status);

  const std::shared_ptr<HubClient> client_;
  HubNotes notes_;
  CachedModels& cached_;
  RemoteFiles& files_;
  const AllowList& allowed_;
  MemoryBudget* const memory_;
  const WarningSink warn_;
};

// The hub's ETag, without quotes, for a file that a HubSource opened.
std::string HubEtagOf(const ByteFile& file);

// The name that an AllowList knows `name` by.
std::string WithoutRevision(const HubPath& name);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_HUB_SOURCE_H_
