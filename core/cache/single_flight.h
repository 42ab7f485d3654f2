#ifndef LOADSTONE_CORE_CACHE_SINGLE_FLIGHT_H_
#define LOADSTONE_CORE_CACHE_SINGLE_FLIGHT_H_

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/base/context.h"

namespace loadstone {

// Does one piece of work once for all who ask for it at the same time.
// Thread-safe.
class SingleFlight {
 public:
  using Result = absl::StatusOr<std::shared_ptr<const void>>;

  // Runs `work` on this thread, or waits for the thread that is running it for
  // `key`. The context that `work` gets is cancelled only once every caller's
  // is.
  Result Run(const std::string& key, const Context& context,
             absl::FunctionRef<Result(const Context&)> work);

 private:
  class Flight;

  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<Flight>> flights_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_CACHE_SINGLE_FLIGHT_H_
