#include <iostream>
#include <memory>
#include <string>

#include "client/cli/commands/commands.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/output.h"
#include "client/cli/output/progress_bar.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

class PrefetchCommand : public Command {
 public:
  Options DeclareOptions() override {
    return WithViewOptions({ModelArgument(model_)}, view_);
  }

  bool NeedsLastingServer() const override { return true; }

  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(
        const v1::PrefetchModelResponse report,
        invocation.client.Prefetch(model_, view_,
                                   ProgressBar("Fetching", invocation).call()));
    if (invocation.json) return PrintJson(report);
    std::cout << Printable(report.resolved_model()) << " is ready ("
              << SizeText(report.total_bytes()) << ")\n";
    return absl::OkStatus();
  }

 private:
  std::string model_;
  v1::View view_;
};

}  // namespace

std::unique_ptr<Command> MakePrefetchCommand() {
  return std::make_unique<PrefetchCommand>();
}

}  // namespace loadstone::cli
