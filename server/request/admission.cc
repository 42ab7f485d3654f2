#include "server/request/admission.h"

#include "core/base/status.h"

namespace loadstone {

absl::Status Admission::Admit(RequestScope& request) {
  const absl::MutexLock lock(&mutex_);
  if (admitted_.size() >= limit_.value) {
    RequestScope* stalled = nullptr;
    absl::Duration longest = absl::Seconds(2);  // Less is an ordinary pause.
    for (RequestScope* other : admitted_) {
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
    admitted_.erase(stalled);
  }
  admitted_.insert(&request);
  return absl::OkStatus();
}

void Admission::Release(RequestScope& request) {
  const absl::MutexLock lock(&mutex_);
  admitted_.erase(&request);
}

size_t Admission::size() const {
  const absl::MutexLock lock(&mutex_);
  return admitted_.size();
}

}  // namespace loadstone
