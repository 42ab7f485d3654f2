#ifndef LOADSTONE_SERVER_REQUEST_ADMISSION_H_
#define LOADSTONE_SERVER_REQUEST_ADMISSION_H_

#include <map>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "core/base/limits.h"
#include "server/request/request_scope.h"

namespace loadstone {

// Bounds the calls of one kind that run at once. One token name may have all
// the places, until another wants some. Thread-safe.
class Admission {
 public:
  explicit Admission(Limit limit) : limit_(limit) {}

  // Admits `request`. At the limit, it evicts the call whose client has been
  // stalled for longest among the names with at least as many places as the
  // request's. Failing that, it evicts the newest call of a name with at least
  // two more. OVERLOADED if there is neither.
  absl::Status Admit(RequestScope& request);
  // Must be called before `request` is destroyed.
  void Release(RequestScope& request);

  // Evicts the call of `name` that has been stalled for longest, or else its
  // newest, to make room under `limit`. Returns whether there was one.
  bool EvictOne(const std::string& name, bool only_if_stalled,
                const char* limit);

  size_t size() const;

 private:
  using Requests = absl::flat_hash_set<RequestScope*>;

  void Evict(RequestScope& request, const char* limit, bool stalled);

  const Limit limit_;
  mutable absl::Mutex mutex_;
  // Tokens have few names, so none is ever removed.
  std::map<std::string, Requests> by_name_;
  size_t size_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_REQUEST_ADMISSION_H_
