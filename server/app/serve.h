#ifndef LOADSTONE_SERVER_APP_SERVE_H_
#define LOADSTONE_SERVER_APP_SERVE_H_

#include <functional>

#include "absl/status/status.h"
#include "server/app/options.h"

namespace loadstone {

// Puts the server together and serves until `wait_for_stop` returns. Then turns
// health to NOT_SERVING and drains. Fails only if it cannot start.
absl::Status Serve(const Options& options,
                   const std::function<void()>& wait_for_stop);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_APP_SERVE_H_
