#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/commands/commands.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/graph_text.h"
#include "client/cli/output/output.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

class GraphCommand : public Command {
 public:
  Options DeclareOptions() override {
    return WithGraphOptions(
        {ModelArgument(model_),
         Switch("--dot", dot_, "Print a picture for Graphviz's dot to draw")},
        view_);
  }

  absl::Status Run(const Invocation& invocation) override {
    if (dot_ && invocation.json) {
      return Error(reason::kInvalidRequest,
                   "--dot and --json are two forms of output; choose one");
    }
    std::vector<std::string> problems;
    absl::StatusOr<v1::GetGraphResponse> result = invocation.client.GetGraph(
        model_, view_.graph(), invocation.call, &problems);
    // An error's message has room for only the first few.
    if (problems.size() > 1) {
      for (const std::string& problem : problems) {
        std::cerr << "problem: " << Printable(problem) << '\n';
      }
    }
    ASSIGN_OR_RETURN(const v1::GetGraphResponse response, std::move(result));
    if (invocation.json) return PrintJson(response);
    for (const std::string& warning : response.graph().warnings()) {
      PrintWarning(warning);
    }
    if (dot_) {
      WriteDot(response.graph(), std::cout);
    } else {
      PrintGraphSummary(response.graph());
    }
    return absl::OkStatus();
  }

 private:
  std::string model_;
  v1::View view_;
  bool dot_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeGraphCommand() {
  return std::make_unique<GraphCommand>();
}

}  // namespace loadstone::cli
