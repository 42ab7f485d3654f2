#ifndef LOADSTONE_CORE_LOADER_PARSE_PERMITS_H_
#define LOADSTONE_CORE_LOADER_PARSE_PERMITS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/base/context.h"

namespace loadstone {

// Bounds how many pieces of work whose memory grows with a model run at once.
// Thread-safe.
class ParsePermits {
 public:
  // Returns its permit when the last copy is destroyed.
  using Permit = std::shared_ptr<void>;

  explicit ParsePermits(int count) : free_(count) {}

  // Waits for a permit, which must not outlive this. Load nothing while you
  // hold one: the load may need a permit too.
  absl::StatusOr<Permit> Acquire(const Context& context);

 private:
  absl::Mutex mutex_;
  int free_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_PARSE_PERMITS_H_
