#ifndef LOADSTONE_CLIENT_CLI_COMMANDS_COMMANDS_H_
#define LOADSTONE_CLIENT_CLI_COMMANDS_COMMANDS_H_

#include <memory>

#include "absl/types/span.h"
#include "client/cli/options/command.h"

namespace loadstone::cli {

std::unique_ptr<Command> MakeCacheCommand();
std::unique_ptr<Command> MakeCheckCommand();
std::unique_ptr<Command> MakeCodegenCommand();
std::unique_ptr<Command> MakeConfigCommand();
std::unique_ptr<Command> MakeDeleteCommand();
std::unique_ptr<Command> MakeDiffCommand();
std::unique_ptr<Command> MakeEvictCommand();
std::unique_ptr<Command> MakeExportCommand();
std::unique_ptr<Command> MakeFilesCommand();
std::unique_ptr<Command> MakeGetCommand();
std::unique_ptr<Command> MakeGraphCommand();
std::unique_ptr<Command> MakeLsCommand();
std::unique_ptr<Command> MakeModelsCommand();
std::unique_ptr<Command> MakePinCommand();
std::unique_ptr<Command> MakePrefetchCommand();
std::unique_ptr<Command> MakePublishCommand();
std::unique_ptr<Command> MakePublishedCommand();
std::unique_ptr<Command> MakeStatsCommand();
std::unique_ptr<Command> MakeTreeCommand();
std::unique_ptr<Command> MakeUnpinCommand();
std::unique_ptr<Command> MakeUnpublishCommand();
std::unique_ptr<Command> MakeUploadCommand();

struct CommandEntry {
  const char* name;
  const char* summary;
  // Arguments after the command's name, for --help.
  const char* example;
  std::unique_ptr<Command> (*make)();
};

// In the order of --help.
absl::Span<const CommandEntry> AllCommands();

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_COMMANDS_COMMANDS_H_
