#ifndef LOADSTONE_CORE_STORE_PUBLISHED_NAMES_H_
#define LOADSTONE_CORE_STORE_PUBLISHED_NAMES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/base/caller.h"
#include "core/base/context.h"
#include "core/store/backend.h"
#include "core/store/model_names.h"
#include "core/store/publication.h"
#include "core/store/store_format.h"

namespace loadstone {

// A removed name leaves a tombstone, so that it is never taken for the hub's
// repository of that name.
enum class NameState { kUnknown, kPublished, kRemoved };

// Reads and writes the records of published names. Every `name` must pass
// IsPublishableName(), and who may use it is for the caller to check.
// Thread-safe.
class PublishedNames {
 public:
  struct Found {
    NameState state = NameState::kUnknown;
    // Only if it is published.
    Publication publication;
  };

  PublishedNames(StoreBackend& backend, const StoreFormat& format)
      : backend_(backend), format_(format) {}

  // Costs one request. Fails if the backend does, unless the store is of a
  // version that has no names. DATA_CORRUPTED.
  absl::StatusOr<Found> Find(const std::string& name, const Context& context);

  // For a name that a root has, and that is thus published only by mishap. It
  // asks a shared backend at most every few seconds, and briefly, and else
  // gives the last answer.
  bool IsPublishedAsFarAsKnown(const std::string& name, const Context& context);

  // Use Store::Publish(), which also guards the files.
  absl::Status Write(const Publication& publication, const Context& context);
  // MODEL_NOT_FOUND.
  absl::Status Remove(const std::string& name, const Context& context);

  absl::StatusOr<std::vector<ListedModel>> List(const Prefixes& prefixes,
                                                const ListQuery& query,
                                                const Context& context);

  // The digests of the blobs of `owner` that names keep. DATA_CORRUPTED, as a
  // damaged record might name any blob.
  absl::StatusOr<absl::flat_hash_set<std::string>> KeptBlobs(
      const std::string& owner, const Context& context);

 private:
  // What listings and sweeps need of one version of a record.
  struct Summary {
    absl::Time modified;
    uint64_t size_bytes = 0;
    std::string owner;
    std::vector<std::string> blobs;
  };
  struct Answer {
    bool published = false;
    absl::Time asked = absl::InfinitePast();
  };

  // When each published name's record was written.
  absl::StatusOr<std::map<std::string, absl::Time>> ListRecords(
      const Context& context);
  absl::StatusOr<Found> Fetch(const std::string& name, const Context& context);
  absl::StatusOr<Summary> Summarize(const std::string& name,
                                    absl::Time modified,
                                    const Context& context);
  void NoteAnswer(const std::string& name, bool published);

  StoreBackend& backend_;
  const StoreFormat& format_;

  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, Summary> summaries_;
  // Of names that are or were published, or that a root has.
  absl::flat_hash_map<std::string, Answer> answers_;
};

// MODEL_NOT_FOUND for a name in `state`, which is not kPublished.
absl::Status NotPublished(const std::string& name, NameState state);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_PUBLISHED_NAMES_H_
