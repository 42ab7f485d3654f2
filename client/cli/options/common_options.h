#ifndef LOADSTONE_CLIENT_CLI_OPTIONS_COMMON_OPTIONS_H_
#define LOADSTONE_CLIENT_CLI_OPTIONS_COMMON_OPTIONS_H_

#include <stop_token>
#include <string>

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
  absl::StatusOr<Session> MakeSession(std::stop_token stop) const;

 private:
  std::string server_ = "127.0.0.1:50051";
  client::ClientOptions client_;
  absl::Duration timeout_ = absl::InfiniteDuration();
  bool json_ = false;
};

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OPTIONS_COMMON_OPTIONS_H_
