#ifndef LOADSTONE_CORE_STORE_UPLOADS_H_
#define LOADSTONE_CORE_STORE_UPLOADS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/base/context.h"
#include "core/store/catalog.h"
#include "core/store/reclaim.h"
#include "core/store/upload.h"
#include "core/store/usage.h"

namespace loadstone {

// This server's unfinished uploads. Thread-safe.
class Uploads {
 public:
  Uploads(std::string staging_folder, Catalog& catalog, Usage& usage,
          Reclaim reclaim)
      : staging_folder_(std::move(staging_folder)),
        catalog_(catalog),
        usage_(usage),
        reclaim_(std::move(reclaim)) {}

  // As in Store.
  absl::StatusOr<std::unique_ptr<Upload>> Begin(UploadSpec spec,
                                                const Context& context);
  uint64_t Query(const std::string& upload_id);
  // Those that have an id, in its order.
  std::vector<ListedModel> List();
  // MODEL_NOT_FOUND.
  absl::Status Discard(const std::string& upload_id);

  // Drops the uploads that no stream has had for `age`.
  void Expire(absl::Duration age);

 private:
  struct Session;
  class Stream;
  using SessionPtr = std::shared_ptr<Session>;

  SessionPtr Find(const std::string& upload_id);
  absl::StatusOr<SessionPtr> Start(const UploadSpec& spec,
                                   const Context& context);
  // Gives the id to `session`, which may be null, ending any other that has it.
  void Replace(const std::string& upload_id, SessionPtr session);
  void Forget(const std::string& upload_id, const Session& session);

  const std::string staging_folder_;
  Catalog& catalog_;
  Usage& usage_;
  const Reclaim reclaim_;

  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, SessionPtr> sessions_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_UPLOADS_H_
