#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/commands/commands.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/output.h"
#include "client/cli/output/progress_bar.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

using Refusals = std::vector<v1::GenerateCodeResponse::Refusal>;

absl::Status PrintRefusals(const Invocation& invocation,
                           const Refusals& refusals) {
  if (invocation.json) {
    v1::GenerateCodeResponse all;
    all.mutable_refusals()->Add(refusals.begin(), refusals.end());
    return PrintJson(all);
  }
  std::vector<std::vector<std::string>> rows = {
      {"NODE", "NAME IN FILE", "OPERATOR", "REFUSED BECAUSE"}};
  for (const auto& refusal : refusals) {
    rows.push_back({refusal.node(), refusal.original_name(), refusal.op_type(),
                    refusal.reason()});
  }
  PrintTable("llll", std::move(rows));
  return absl::OkStatus();
}

class CodegenCommand : public Command {
 public:
  Options DeclareOptions() override {
    return WithGraphOptions(
        {ModelArgument(model_),
         Text("-o,--output", "DIR", output_, "The crate's folder (required)",
              Option::Count::kRequired),
         Switch("--overwrite", options_.overwrite,
                "Write into a folder that is not empty"),
         {"--target", "NAME", "burn-0.22 or burn-0.21 (default burn-0.21)",
          [this](const std::string& name) { return SetTarget(name); }},
         Text("--crate-name", "NAME", options_.crate_name,
              "The crate's name (default model)"),
         Switch("--custom-ops", options_.custom_operators,
                "Call a function of yours for each node that would be refused"),
         {"--precision", "NAME",
          "Store weights as half, full, double or bf16 (default: as they are)",
          [this](const std::string& name) { return SetPrecision(name); }}},
        view_);
  }

  absl::Status Run(const Invocation& invocation) override {
    Refusals refusals;
    options_.refusals = &refusals;
    options_.graph = view_.graph();
    const absl::StatusOr<client::WrittenFiles> files =
        invocation.client.GenerateCode(
            model_, output_, options_,
            ProgressBar("Generating", invocation).call());
    if (!refusals.empty()) RETURN_IF_ERROR(PrintRefusals(invocation, refusals));
    RETURN_IF_ERROR(files.status());
    PrintWrittenFiles(invocation, *files);
    return absl::OkStatus();
  }

 private:
  absl::Status SetTarget(const std::string& name) {
    if (name != "burn-0.22" && name != "burn-0.21") {
      return Error(reason::kInvalidRequest, Quote(name),
                   " is not one of burn-0.22, burn-0.21");
    }
    options_.target = name == "burn-0.22" ? v1::CODE_TARGET_BURN_0_22
                                          : v1::CODE_TARGET_BURN_0_21;
    return absl::OkStatus();
  }

  absl::Status SetPrecision(const std::string& name) {
    if (name == "bf16") {
      options_.precision = v1::DATA_TYPE_BF16;
    } else {
      ASSIGN_OR_RETURN(const Precision precision, ParsePrecision(name));
      options_.precision = precision.floats;
    }
    return absl::OkStatus();
  }

  std::string model_;
  std::string output_;
  v1::View view_;
  client::CodegenOptions options_;
};

}  // namespace

std::unique_ptr<Command> MakeCodegenCommand() {
  return std::make_unique<CodegenCommand>();
}

}  // namespace loadstone::cli
