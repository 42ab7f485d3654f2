#ifndef LOADSTONE_SERVER_APP_PRIVATE_SERVER_H_
#define LOADSTONE_SERVER_APP_PRIVATE_SERVER_H_

#include <csignal>

namespace loadstone {

// What `loadstone-server --private` does: it serves the process that started
// it, on a Unix socket in a new folder that only its user can enter.
//
// The parent passes one end of a socket pair as all three standard streams.
// Once the server is ready it writes one line there, "unix:PATH"; anything else
// says why it could not start. It removes the folder and exits when the parent
// shuts its end down or dies, or when one of the blocked signals in `stop`
// arrives. Call this before any thread starts.
[[noreturn]] void ServePrivately(const sigset_t& stop);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_APP_PRIVATE_SERVER_H_
