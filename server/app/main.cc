#include <malloc.h>

#include <csignal>
#include <cstdlib>
#include <string_view>
#include <variant>

#include "absl/synchronization/mutex.h"
#include "server/app/options.h"
#include "server/app/private_server.h"
#include "server/app/serve.h"
#include "server/telemetry/log.h"

int main(int argc, char** argv) {
  using loadstone::LogLevel;
  // Keep message buffers mapped from one message to the next, and merge small
  // blocks as they are freed: a parse frees too many to leave for later.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  mallopt(M_MXFAST, 0);
  // Debian builds Abseil with this debugging aid on; it takes a global lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  // A closed socket or a file size limit is one call's error.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Blocked before any thread starts, so that only sigwait() sees them.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigaddset(&stop, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);

  if (argc == 2 && std::string_view(argv[1]) == "--private") {
    loadstone::ServePrivately(stop);
  }
  const std::variant<loadstone::Options, int> parsed =
      loadstone::ParseOptions(argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const auto& options = std::get<loadstone::Options>(parsed);
  loadstone::StartLogging(options.log_level);

  const absl::Status status = loadstone::Serve(options, [&stop] {
    int signal = 0;
    sigwait(&stop, &signal);
    // A second signal ends the process at once.
    pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  });
  if (!status.ok())
    loadstone::LogLine(LogLevel::kError, "cannot_start")
        .Add("error", status.message());
  // gRPC's own threads may still be winding down, and need the static objects.
  std::quick_exit(status.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}
