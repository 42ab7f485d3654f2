// Starts a private server. server/app/private_server.h has the protocol.

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "client/cpp/cluster.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/descriptor.h"
#include "loadstone/client.h"

namespace loadstone::client {
namespace {

// The server beside this program, or else the one on PATH.
std::string DefaultServerProgram() {
  constexpr char kName[] = "loadstone-server";
  std::error_code error;
  const std::filesystem::path beside =
      std::filesystem::read_symlink("/proc/self/exe", error)
          .replace_filename(kName);
  return !error && access(beside.c_str(), X_OK) == 0 ? beside.native() : kName;
}

// Owns the server's process.
class PrivateServer {
 public:
  PrivateServer() = default;
  PrivateServer(const PrivateServer&) = delete;
  PrivateServer& operator=(const PrivateServer&) = delete;

  ~PrivateServer() {
    // A forked copy of this object must leave the server to its owner.
    if (server_ == 0 || getpid() != owner_) return;
    shutdown(link_.get(), SHUT_RDWR);
    TEMP_FAILURE_RETRY(waitpid(server_, nullptr, 0));
  }

  // Returns the server's address once it is ready.
  absl::StatusOr<std::string> Start(const std::string& program) {
    RETURN_IF_ERROR(Spawn(program));
    std::string output;
    size_t line = 0;
    char byte = 0;
    while (TEMP_FAILURE_RETRY(read(link_.get(), &byte, 1)) == 1) {
      if (byte == '\n') {
        if (output.compare(line, 5, "unix:") == 0) return output.substr(line);
        line = output.size() + 1;
      }
      output += byte;
    }
    return Error(
        reason::kInvalidConfiguration, "the private server ", Quote(program),
        " did not start: ", Printable(absl::StripAsciiWhitespace(output)));
  }

 private:
  absl::Status Spawn(std::string program) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
      return SystemError(errno, "make a socket for the private server");
    }
    link_ = Descriptor(ends[0]);
    const Descriptor servers_end(ends[1]);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      posix_spawn_file_actions_adddup2(&actions, servers_end.get(), stream);
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    // In a session of its own, the server is spared a Ctrl-C that this program
    // may survive.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    std::string flag = "--private";
    char* const words[] = {program.data(), flag.data(), nullptr};
    const int error = posix_spawnp(&server_, program.c_str(), &actions,
                                   &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error == 0) return absl::OkStatus();
    server_ = 0;
    return Error(reason::kInvalidConfiguration, "cannot run ", Quote(program),
                 ": ", std::generic_category().message(error),
                 "; local use needs loadstone-server beside this program or "
                 "on PATH");
  }

  const pid_t owner_ = getpid();
  pid_t server_ = 0;
  Descriptor link_;
};

}  // namespace

absl::StatusOr<Client> Client::Local(const std::string& server_program) {
  struct Connected {
    PrivateServer server;
    std::shared_ptr<Cluster> cluster;
  };
  const auto connected = std::make_shared<Connected>();
  ASSIGN_OR_RETURN(
      const std::string address,
      connected->server.Start(server_program.empty() ? DefaultServerProgram()
                                                     : server_program));
  // A private server that has died will not come back.
  ASSIGN_OR_RETURN(connected->cluster,
                   Cluster::Create(address, {.retry_for = absl::Seconds(2)}));
  // Every copy of the client keeps the server alive.
  return Client(std::shared_ptr<Cluster>(connected, connected->cluster.get()));
}

}  // namespace loadstone::client
