#include "server/app/private_server.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <system_error>
#include <variant>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "server/app/options.h"
#include "server/app/serve.h"

namespace loadstone {
namespace {

// Variables that were meant for the user's real server must not give this one
// its addresses, store or tokens. Only limits and the ways to reach buckets
// carry over.
void DropServerVariables() {
  std::vector<std::string> dropped;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const absl::string_view text = *entry;
    const absl::string_view name = text.substr(0, text.find('='));
    const bool kept = absl::StartsWith(name, "LOADSTONE_MAX_") ||
                      absl::EndsWith(name, "_BYTES") ||
                      absl::StartsWith(name, "LOADSTONE_S3_") ||
                      absl::StartsWith(name, "LOADSTONE_AWS_");
    if (absl::StartsWith(name, "LOADSTONE_") && !kept) {
      dropped.emplace_back(name);
    }
  }
  for (const std::string& name : dropped) unsetenv(name.c_str());
}

absl::StatusOr<std::string> MakePrivateFolder() {
  // A socket's path has at most 107 bytes, and clients read its address as a
  // list of URIs.
  constexpr size_t kLongestParent = 80;
  std::string parent(absl::NullSafeStringView(std::getenv("TMPDIR")));
  if (!parent.starts_with('/') || parent.size() > kLongestParent ||
      parent.find_first_of(",%?#\n") != std::string::npos) {
    parent = "/tmp";
  }
  std::string folder = parent + "/loadstone-XXXXXX";
  if (mkdtemp(folder.data()) != nullptr) return folder;
  return SystemError(errno, "make a folder in " + Quote(parent));
}

// The end of standard input is not enough to go by, because a child that the
// parent forked keeps the socket open.
void AwaitParentsEnd(pid_t parent, const sigset_t& stop) {
  constexpr int kPollMilliseconds = 100;
  constexpr timespec kNoWait = {};
  pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  while (getppid() == parent && sigtimedwait(&stop, nullptr, &kNoWait) < 0) {
    if (poll(&input, 1, kPollMilliseconds) > 0) return;
  }
}

[[noreturn]] void RemoveFolderAndExit(const std::string& folder, int status) {
  // A call that is still running may add a file meanwhile.
  constexpr int kAttempts = 10;
  std::error_code error;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::filesystem::remove_all(folder, error);
    if (!error) break;
  }
  std::quick_exit(status);
}

}  // namespace

void ServePrivately(const sigset_t& stop) {
  const pid_t parent = getppid();
  DropServerVariables();
  const char* const arguments[] = {"loadstone-server"};
  std::variant<Options, int> parsed = ParseOptions(1, arguments);
  if (const int* status = std::get_if<int>(&parsed)) std::quick_exit(*status);
  const absl::StatusOr<std::string> folder = MakePrivateFolder();
  if (!folder.ok()) {
    std::cerr << folder.status().message() << '\n';
    std::quick_exit(EXIT_FAILURE);
  }

  auto& options = std::get<Options>(parsed);
  options.listen = absl::StrCat("unix:", *folder, "/socket");
  options.read_only = true;
  options.sources.store.clear();
  options.sources.cache_dir = *folder;
  options.sources.roots = {"/"};
  options.sources.allow = {"hf://", "s3://"};
  // This link follows the parent when it changes its working folder.
  options.sources.working_folder = absl::StrCat("/proc/", parent, "/cwd");
  StartLogging(LogLevel::kError);
  const absl::Status status = Serve(options, [&] {
    std::cout << options.listen << '\n' << std::flush;
    // Nobody reads the log. Callers get each error as their call's status.
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    AwaitParentsEnd(parent, stop);
    // With the only client gone, there are no calls worth draining.
    RemoveFolderAndExit(*folder, EXIT_SUCCESS);
  });
  std::cerr << status.message() << '\n';
  RemoveFolderAndExit(*folder, EXIT_FAILURE);
}

}  // namespace loadstone
