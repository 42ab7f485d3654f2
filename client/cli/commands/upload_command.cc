#include <iostream>
#include <memory>
#include <string>

#include "client/cli/commands/commands.h"
#include "client/cli/output/output.h"
#include "client/cli/output/progress_bar.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

class UploadCommand : public Command {
 public:
  Options DeclareOptions() override {
    return {
        Text("PATH", "", path_,
             "A local file, or a folder (of its hidden files, only .metadata)",
             Option::Count::kRequired),
        Text("--entry", "FILE", options_.entry,
             "The file in the folder to open, if there are several"),
        Switch("--hash-first", options_.hash_first,
               "Hash before sending, to skip files that the server has")};
  }

  bool NeedsLastingServer() const override { return true; }

  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(
        const std::string model,
        invocation.client.Upload(path_, options_,
                                 ProgressBar("Uploading", invocation).call()));
    std::cout << (invocation.json ? R"({"model": )" + JsonString(model) + "}"
                                  : Printable(model))
              << '\n';
    return absl::OkStatus();
  }

 private:
  std::string path_;
  client::UploadOptions options_;
};

}  // namespace

std::unique_ptr<Command> MakeUploadCommand() {
  return std::make_unique<UploadCommand>();
}

}  // namespace loadstone::cli
