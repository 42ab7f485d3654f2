#ifndef LOADSTONE_SERVER_REQUEST_ADMISSION_H_
#define LOADSTONE_SERVER_REQUEST_ADMISSION_H_

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "core/base/limits.h"
#include "server/request/request_scope.h"

namespace loadstone {

// Bounds the calls of one kind that run at once. Thread-safe.
class Admission {
 public:
  explicit Admission(Limit limit) : limit_(limit) {}

  // Admits `request`. At the limit, it evicts the call whose client has been
  // stalled for longest. OVERLOADED if every call is making progress.
  absl::Status Admit(RequestScope& request);
  // Must be called before `request` is destroyed.
  void Release(RequestScope& request);

  size_t size() const;

 private:
  const Limit limit_;
  mutable absl::Mutex mutex_;
  absl::flat_hash_set<RequestScope*> admitted_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_REQUEST_ADMISSION_H_
