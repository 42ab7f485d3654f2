#include "client/cli/options/common_options.h"

#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "client/cli/options/local_use.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

std::string DefaultAddress() {
  return absl::StrCat("127.0.0.1:", kDefaultPort);
}

Option OrVariable(std::string variable, Option option) {
  option.variable = std::move(variable);
  return option;
}

Option Seconds(std::string names, absl::Duration& target, std::string help) {
  return {std::move(names), "SECONDS", std::move(help),
          [&target](const std::string& value) {
            double seconds = 0;
            if (!absl::SimpleAtod(value, &seconds) || !(seconds >= 0)) {
              return Error(reason::kInvalidRequest, Quote(value),
                           " is not a number of seconds");
            }
            target = absl::Seconds(seconds);
            return absl::OkStatus();
          }};
}

// Sets `target` and clears `rival`, so that a flag overrides either variable.
Option Exclusive(std::string names, std::string value_name, std::string& target,
                 std::string& rival, std::string help) {
  return {std::move(names), std::move(value_name), std::move(help),
          [&target, &rival](const std::string& value) {
            target = value;
            rival.clear();
            return absl::OkStatus();
          }};
}

}  // namespace

Options CommonOptions::Declare() {
  Options options = {Switch("--json", json_, "Print the result as JSON")};
  AddGroup(
      options, "Connection",
      {OrVariable("LOADSTONE_SERVER",
                  {"-s,--server", "ADDR",
                   "HOST:PORT or unix:PATH, with commas between replicas "
                   "(default " +
                       DefaultAddress() + ")",
                   [this](const std::string& address) {
                     server_ = address;
                     return absl::OkStatus();
                   }}),
       Switch("--local", local_,
              "Work on local paths, hf:// and s3:// through a private server"),
       Switch("--tls", client_.tls, "Use TLS, trusting the system's CAs"),
       OrVariable("LOADSTONE_TLS_CA",
                  Text("--tls-ca", "FILE", client_.tls_ca_file,
                       "Use TLS, trusting these CAs")),
       OrVariable("LOADSTONE_CLIENT_CERT",
                  Text("--tls-cert", "FILE", client_.tls_cert_file,
                       "Your certificate, for mutual TLS")),
       OrVariable("LOADSTONE_CLIENT_KEY",
                  Text("--tls-key", "FILE", client_.tls_key_file, "Its key")),
       Text("--tls-server-name", "NAME", client_.tls_server_name,
            "The name in the server's certificate, if not its host"),
       OrVariable("LOADSTONE_TOKEN",
                  Exclusive("--token", "TOKEN", client_.token,
                            client_.token_file, "A bearer token")),
       OrVariable("LOADSTONE_TOKEN_FILE",
                  Exclusive("--token-file", "FILE", client_.token_file,
                            client_.token, "A file that holds one")),
       Number("--connections", "N", client_.connections,
              "Parallel streams for reading (default: by the cores)"),
       {"--http-port", "PORT",
        "The server's HTTP port as you reach it (default: ask; 0: gRPC alone)",
        [this](const std::string& port) {
          return Number("", "", client_.http_port.emplace(), "").take(port);
        }},
       Switch("--checksums", client_.checksums, "Check each chunk's CRC-32C"),
       Seconds("--timeout", timeout_, "Give up after this long"),
       Seconds("--retry-for", client_.retry_for,
               "Retry for this long without progress (default 30)"),
       Switch("--wait-for-server", client_.wait_for_server,
              "Retry even if no server has answered yet"),
       Seconds("--resolve-every", client_.resolve_every,
               "Look for new replicas behind a host name this often (default "
               "60)")});
  return options;
}

absl::StatusOr<client::Client> CommonOptions::MakeClient(
    const Command& command, const std::vector<std::string>& models) const {
  if (local_) {
    if (!command.NeedsLastingServer()) return client::Client::Local();
    return Error(reason::kInvalidRequest,
                 "this command works on what a server keeps, and a private "
                 "server keeps nothing; leave out --local");
  }
  if (!server_.has_value() && !client_.wait_for_server &&
      !command.NeedsLastingServer() && absl::c_any_of(models, IsLocalPath) &&
      DefaultAddressRefuses()) {
    std::cerr << "note: no server answers at " << DefaultAddress()
              << ", so this runs as with --local\n";
    return client::Client::Local();
  }
  return client::Client::Connect(server_.value_or(DefaultAddress()), client_);
}

absl::StatusOr<Invocation> CommonOptions::MakeInvocation(
    const Command& command, const std::vector<std::string>& models,
    std::stop_token stop) const {
  ASSIGN_OR_RETURN(client::Client connected, MakeClient(command, models));
  return Invocation{
      std::move(connected),
      {.deadline = absl::Now() + timeout_, .stop = std::move(stop)},
      json_};
}

}  // namespace loadstone::cli
