#include "server/request/admission.h"

#include "core/base/status.h"

namespace loadstone {

absl::Status Admission::Admit(Call& call) {
  const absl::MutexLock lock(&mutex_);
  if (calls_.size() >= limit_.value) {
    Call* stalled = nullptr;
    absl::Duration longest = absl::Seconds(2);  // Less is an ordinary pause.
    for (Call* other : calls_) {
      if (const absl::Duration wait = other->StalledFor(); wait > longest) {
        stalled = other;
        longest = wait;
      }
    }
    if (stalled == nullptr) {
      return Error(reason::kOverloaded, "the server is at its limit ",
                   limit_.name, " of ", limit_.value,
                   "; try again shortly, or use another replica");
    }
    stalled->Evict();
    calls_.erase(stalled);
  }
  calls_.insert(&call);
  return absl::OkStatus();
}

void Admission::Release(Call& call) {
  const absl::MutexLock lock(&mutex_);
  calls_.erase(&call);
}

size_t Admission::size() const {
  const absl::MutexLock lock(&mutex_);
  return calls_.size();
}

}  // namespace loadstone
