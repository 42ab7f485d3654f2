#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "client/cli/commands/commands.h"
#include "client/cli/output/output.h"
#include "core/base/status.h"

namespace loadstone::cli {
namespace {

class ModelsCommand : public Command {
 public:
  Options DeclareOptions() override {
    return {Text("PREFIX", "", prefix_,
                 "Only names that start with this, such as sha256:")};
  }

  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(const v1::ListModelsResponse listing,
                     invocation.client.ListModels(prefix_, invocation.call));
    if (invocation.json) return PrintJson(listing);
    std::vector<std::vector<std::string>> rows = {{"MODEL", "KIND", "SIZE"}};
    auto entries = listing.models();
    entries.MergeFrom(listing.unfinished_uploads());
    for (const v1::ListModelsResponse::Entry& entry : entries) {
      const std::string kind = v1::ListModelsResponse::Kind_Name(entry.kind());
      rows.push_back({entry.model(),
                      absl::AsciiStrToLower(absl::StripPrefix(kind, "KIND_")),
                      SizeText(entry.size_bytes())});
    }
    PrintTable("llr", std::move(rows));
    return absl::OkStatus();
  }

 private:
  std::string prefix_;
};

}  // namespace

std::unique_ptr<Command> MakeModelsCommand() {
  return std::make_unique<ModelsCommand>();
}

}  // namespace loadstone::cli
