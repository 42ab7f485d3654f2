#ifndef LOADSTONE_CLIENT_CLI_INTERRUPT_H_
#define LOADSTONE_CLIENT_CLI_INTERRUPT_H_

#include <stop_token>

namespace loadstone::cli {

// Turns SIGINT, SIGTERM and SIGHUP into a request to stop, so that a command
// can remove its unfinished files; a second signal ends the process at once.
// Call it before any thread starts.
std::stop_token CatchInterrupts();

// Ends the process by the signal that was caught, if any, as shells expect.
void DieIfInterrupted();

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_INTERRUPT_H_
