#ifndef LOADSTONE_CLIENT_CLI_OPTIONS_COMMON_OPTIONS_H_
#define LOADSTONE_CLIENT_CLI_OPTIONS_COMMON_OPTIONS_H_

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cli/options/command.h"
#include "loadstone/options.h"

namespace loadstone::cli {

// The options that every command has.
class CommonOptions {
 public:
  // This object must outlive the result.
  Options Declare();
  // Connects to the server that the options choose for `command`, or starts a
  // private one. `models` are the command's arguments that name models.
  absl::StatusOr<Invocation> MakeInvocation(
      const Command& command, const std::vector<std::string>& models,
      std::stop_token stop) const;

 private:
  absl::StatusOr<client::Client> MakeClient(
      const Command& command, const std::vector<std::string>& models) const;

  // Unset unless the user named a server.
  std::optional<std::string> server_;
  bool local_ = false;
  client::ClientOptions client_;
  absl::Duration timeout_ = absl::InfiniteDuration();
  bool json_ = false;
};

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OPTIONS_COMMON_OPTIONS_H_
