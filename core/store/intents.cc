#include "core/store/intents.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/remote/http/time_limit.h"
#include "core/store/layout.h"

namespace loadstone {
namespace {

// An intent is named KIND.NONCE, where KIND is this or what is being written.
constexpr char kSweep[] = "sweep";

// How long other servers respect an intent. Its owner relies on it for only a
// quarter of that, which leaves time for its last requests to arrive.
absl::Duration Lease(absl::string_view name) {
  return absl::StartsWith(name, kSweep) ? absl::Minutes(2) : absl::Hours(48);
}

absl::StatusOr<std::vector<StoredObject>> ListIntents(StoreBackend& backend,
                                                      const Context& context) {
  std::vector<StoredObject> intents;
  const auto collect = [&](const StoredObject& object) {
    intents.push_back(object);
    return true;
  };
  RETURN_IF_ERROR(backend.List(layout::kIntents, "", collect, context));
  return intents;
}

}  // namespace

Intent::Intent(StoreBackend& backend, const std::string& kind,
               const Context& caller)
    : backend_(backend),
      name_(absl::StrCat(kind, ".", RandomHex(16))),
      context_(EndingAfter(Lease(kind) / 4, caller)) {}

Intent::~Intent() {
  // Runs even if the caller has left. If it fails, the intent expires by
  // itself.
  backend_.Delete(layout::kIntents + name_, TidyingContext()).IgnoreError();
}

absl::StatusOr<absl::flat_hash_set<std::string>> Intent::Others() const {
  // Touch this intent, so that its timestamp gives the backend's present time.
  // This server's clock may differ.
  RETURN_IF_ERROR(backend_.Touch(layout::kIntents + name_, context_));
  ASSIGN_OR_RETURN(const auto intents, ListIntents(backend_, context_));
  const auto own =
      std::find_if(intents.begin(), intents.end(),
                   [this](const auto& intent) { return intent.name == name_; });
  if (own == intents.end()) {
    return Error(reason::kSourceUnavailable,
                 "the store does not list what was just written to it; use a "
                 "bucket with strongly consistent listings");
  }
  absl::flat_hash_set<std::string> names;
  for (const StoredObject& intent : intents) {
    if (intent.name != name_ && intent.name != kAgainstVersion1 &&
        own->modified - intent.modified < Lease(intent.name)) {
      names.insert(intent.name);
    }
  }
  return names;
}

absl::StatusOr<std::unique_ptr<Intent>> Intent::ToWrite(
    StoreBackend& backend, const std::string& digest, const Context& context) {
  std::unique_ptr<Intent> intent(new Intent(backend, digest, context));
  ASSIGN_OR_RETURN(auto sweeps, intent->Others());
  absl::erase_if(sweeps,
                 [](const auto& name) { return !name.starts_with(kSweep); });
  // Sweeps that start later see this intent, and need no waiting for.
  for (absl::Duration pause = kPollInterval; !sweeps.empty();
       pause = std::min(2 * pause, absl::Seconds(1))) {
    RETURN_IF_ERROR(context.Sleep(pause));
    ASSIGN_OR_RETURN(const auto live, intent->Others());
    absl::erase_if(sweeps,
                   [&](const auto& name) { return !live.contains(name); });
  }
  return intent;
}

absl::StatusOr<std::unique_ptr<Intent>> Intent::ToSweep(
    StoreBackend& backend, const Context& context) {
  std::unique_ptr<Intent> intent(new Intent(backend, kSweep, context));
  ASSIGN_OR_RETURN(const auto others, intent->Others());
  for (const std::string& name : others) {
    intent->being_written_.insert(name.substr(0, name.find('.')));
  }
  return intent;
}

absl::Status Intent::RemoveStale(StoreBackend& backend,
                                 const Context& context) {
  // S3 refuses requests from a clock that is a quarter of an hour off.
  constexpr absl::Duration kClockSkew = absl::Hours(1);
  ASSIGN_OR_RETURN(const auto intents, ListIntents(backend, context));
  for (const StoredObject& intent : intents) {
    if (absl::Now() - intent.modified > Lease(intent.name) + kClockSkew) {
      RETURN_IF_ERROR(backend.Delete(layout::kIntents + intent.name, context));
    }
  }
  return absl::OkStatus();
}

}  // namespace loadstone
