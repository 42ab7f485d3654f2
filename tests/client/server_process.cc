#include "tests/client/server_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "gtest/gtest.h"

namespace loadstone {

ServerProcess::ServerProcess(const std::filesystem::path& root,
                             std::vector<std::string> flags)
    : command_(std::move(flags)) {
  command_.insert(command_.begin(),
                  {LOADSTONE_SERVER_PATH, "--listen", address(), "--root", root,
                   "--store", scratch_.path() / "store"});
  Start();
}

std::string ServerProcess::address() const {
  return "unix:" + (scratch_.path() / "grpc").string();
}

void ServerProcess::Start() {
  const std::filesystem::path log = scratch_.path() / "log";
  WriteFile(log, "");
  std::vector<char*> words;
  words.reserve(command_.size() + 1);
  for (std::string& word : command_) words.push_back(word.data());
  words.push_back(nullptr);
  char* no_environment[] = {nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  const int error = posix_spawn(&pid_, words[0], &actions, nullptr,
                                words.data(), no_environment);
  posix_spawn_file_actions_destroy(&actions);
  ASSERT_EQ(error, 0);
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  while (!absl::StrContains(ReadFile(log), R"("event":"serving")")) {
    ASSERT_LT(absl::Now(), deadline) << ReadFile(log);
    absl::SleepFor(absl::Milliseconds(10));
  }
}

void ServerProcess::Kill() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

}  // namespace loadstone
