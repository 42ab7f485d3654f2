#ifndef LOADSTONE_CORE_STORE_INTENTS_H_
#define LOADSTONE_CORE_STORE_INTENTS_H_

#include <memory>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/base/context.h"
#include "core/store/backend.h"

namespace loadstone {

// Keeps a sweep from deleting a blob that is just being given a name, on a
// backend that has no locks. An intent is an empty object that lives as long as
// this does.
//
// Writers and sweeps each create their intent first and then list the others',
// so of any two at least one sees the other. A sweep that sees a writer spares
// its blob; a writer that sees a sweep waits for it to end. The intents of a
// dead server expire.
class Intent {
 public:
  // In place of a digest: any blob may be about to get a name.
  static constexpr char kEverything[] = "all";
  // The name of a standing intent, which servers of store format 1 take for a
  // writer of everything, and which later ones ignore.
  static constexpr char kAgainstVersion1[] = "all.format-2";

  // Once this returns, no sweep deletes the blob or ref with that digest.
  static absl::StatusOr<std::unique_ptr<Intent>> ToWrite(
      StoreBackend& backend, const std::string& digest, const Context& context);
  // Once this returns, only what Spares() can get a new name.
  static absl::StatusOr<std::unique_ptr<Intent>> ToSweep(
      StoreBackend& backend, const Context& context);

  // Removes the intents that have lapsed.
  static absl::Status RemoveStale(StoreBackend& backend,
                                  const Context& context);

  Intent(const Intent&) = delete;
  Intent& operator=(const Intent&) = delete;
  ~Intent();

  // The caller's context, which also ends well before this intent lapses. Use
  // it for all that relies on the intent.
  const Context& context() const { return context_; }

  bool Spares(const std::string& digest) const {
    return being_written_.contains(digest) ||
           being_written_.contains(kEverything);
  }

 private:
  Intent(StoreBackend& backend, const std::string& kind, const Context& caller);

  // The names of the others' intents that have not lapsed.
  absl::StatusOr<absl::flat_hash_set<std::string>> Others() const;

  StoreBackend& backend_;
  const std::string name_;
  const Context context_;
  absl::flat_hash_set<std::string> being_written_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_INTENTS_H_
