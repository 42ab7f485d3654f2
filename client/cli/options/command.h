#ifndef LOADSTONE_CLIENT_CLI_OPTIONS_COMMAND_H_
#define LOADSTONE_CLIENT_CLI_OPTIONS_COMMAND_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "loadstone/client.h"

namespace loadstone::cli {

// One thing that a command line may hold. Only main.cc knows the parser, whose
// header is slow to compile.
struct Option {
  enum class Count { kOptional, kRequired, kAny };

  // "-o,--output", or "MODEL" for a positional argument.
  std::string names;
  // What --help calls the value. Empty for a switch or a positional argument.
  std::string value_name;
  std::string help;
  // Called for each occurrence, in the order of the command line.
  std::function<absl::Status(const std::string& value)> take;
  Count count = Count::kOptional;
  // A heading in --help.
  std::string group = "Options";
  // An environment variable that gives the value by default.
  std::string variable;
  // Its value names a model, which may be a local path.
  bool names_model = false;
  // Taken before the other options, wherever it stands.
  bool early = false;
  // If set, checks the outcome once every option has been taken.
  std::function<absl::Status()> finish;
};
using Options = std::vector<Option>;

// Options that store into `target`, which must outlive them.
Option Switch(std::string names, bool& target, std::string help);
Option Text(std::string names, std::string value_name, std::string& target,
            std::string help, Option::Count count = Option::Count::kOptional);
Option Number(std::string names, std::string value_name, int& target,
              std::string help);
Option ModelArgument(std::string& target, std::string name = "MODEL");

// Appends `more` under the heading `group`.
void AddGroup(Options& options, const std::string& group, Options more);

// What every command is given.
struct Invocation {
  client::Client client;
  // Has the deadline, and stops on Ctrl-C. Pass it to every call.
  client::CallOptions call;
  bool json = false;
};

// A subcommand. To add one, write NAME_command.cc, declare its factory in
// commands.h and list it in commands.cc. Results go to std::cout, and any text
// that comes from a file or a server passes through Printable() first.
class Command {
 public:
  virtual ~Command() = default;

  // Beside --server, --json and the other options that every command has.
  virtual Options DeclareOptions() = 0;
  // A failure is printed and makes the exit code 1.
  virtual absl::Status Run(const Invocation& invocation) = 0;
  // True if the command works on what a server keeps, which makes no sense for
  // a private one.
  virtual bool NeedsLastingServer() const { return false; }
};

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OPTIONS_COMMAND_H_
