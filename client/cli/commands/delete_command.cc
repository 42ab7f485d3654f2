#include <iostream>
#include <memory>
#include <string>

#include "client/cli/commands/commands.h"
#include "client/cli/output/output.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

class DeleteCommand : public Command {
 public:
  Options DeclareOptions() override {
    return {
        Text("MODEL", "", model_, "sha256:..., bundle:... or unfinished:...",
             Option::Count::kRequired),
        Switch("--with-files", with_files_,
               "Also delete a bundle's files, which frees an uploaded folder's "
               "space")};
  }

  bool NeedsLastingServer() const override { return true; }

  absl::Status Run(const Invocation& invocation) override {
    if (with_files_) {
      RETURN_IF_ERROR(
          invocation.client.DeleteModelWithFiles(model_, invocation.call)
              .status());
    } else {
      RETURN_IF_ERROR(invocation.client.DeleteModel(model_, invocation.call));
    }
    std::cout << (invocation.json ? R"({"deleted": )" + JsonString(model_) + "}"
                                  : "Deleted " + Printable(model_))
              << '\n';
    return absl::OkStatus();
  }

 private:
  std::string model_;
  bool with_files_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeDeleteCommand() {
  return std::make_unique<DeleteCommand>();
}

}  // namespace loadstone::cli
