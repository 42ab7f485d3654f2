#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "client/cli/commands/commands.h"
#include "client/cli/options/json_file.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/output.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/shape.h"

namespace loadstone::cli {
namespace {

void PrintReport(const v1::FitReport& report) {
  std::vector<std::vector<std::string>> rows;
  for (const auto& missing : report.missing()) {
    rows.push_back({"missing", missing.name()});
    if (!missing.suggestion().empty()) {
      rows.back().push_back("perhaps " + missing.suggestion());
    }
  }
  for (const auto& mismatch : report.mismatched()) {
    rows.push_back({"mismatched", mismatch.name(),
                    absl::StrCat("wanted ", ShapeText(mismatch.wanted_shape()),
                                 ", found ", ShapeText(mismatch.found_shape()),
                                 ": ", mismatch.reason())});
  }
  for (const std::string& name : report.unused()) {
    rows.push_back({"unused", name});
  }
  PrintTable("lll", rows);
  std::cout << (rows.empty() ? "" : "\n")
            << (report.fits() ? "Fits: " : "Does not fit: ")
            << report.applied_size() << " applied, " << report.missing_size()
            << " missing, " << report.mismatched_size() << " mismatched, "
            << report.unused_size() << " unused\n";
}

class CheckCommand : public Command {
 public:
  Options DeclareOptions() override {
    return WithViewOptions(
        {ModelArgument(model_),
         Text("--against", "OTHER", against_,
              "A model whose tensors are the targets, or a local JSON file "
              "with a Fit message; not needed if the view has a Fit step"),
         Text("--against-view", "FILE", against_view_,
              "A view of that other model"),
         Switch("--allow-partial", allow_partial_, "Accept missing tensors"),
         Switch("--skip-enum-variants", skip_enum_variants_,
                "Ignore Burn's enum variants in the targets' names")},
        view_);
  }

  absl::Status Run(const Invocation& invocation) override {
    if (!against_.empty()) {
      ASSIGN_OR_RETURN(*view_.add_steps()->mutable_fit(), Targets(invocation));
    }
    for (v1::Step& step : *view_.mutable_steps()) {
      if (!step.has_fit()) continue;
      if (allow_partial_) step.mutable_fit()->set_allow_partial(true);
      if (skip_enum_variants_) step.mutable_fit()->set_skip_enum_variants(true);
    }
    ASSIGN_OR_RETURN(
        const client::Manifest manifest,
        invocation.client.GetManifest(model_, view_, invocation.call));
    if (!manifest.contents().has_fit_report()) {
      return Error(reason::kInvalidRequest,
                   "there is nothing to check against; give --against, or a "
                   "view with a Fit step");
    }
    PrintWarnings(manifest.contents().warnings());
    const v1::FitReport& report = manifest.contents().fit_report();
    if (invocation.json) {
      RETURN_IF_ERROR(PrintJson(report));
    } else {
      PrintReport(report);
    }
    if (report.fits()) return absl::OkStatus();
    return Error(reason::kModelDoesNotFit, Quote(model_), " does not fit");
  }

 private:
  // A shard index is the only JSON file that is a model.
  bool AgainstLocalFile() const {
    return (absl::EndsWithIgnoreCase(against_, ".json") ||
            absl::EndsWithIgnoreCase(against_, ".jsonc") ||
            absl::StartsWith(against_, "/dev/")) &&
           !absl::EndsWith(against_, ".index.json") &&
           !absl::StrContains(against_, "://");
  }

  absl::StatusOr<v1::Fit> Targets(const Invocation& invocation) const {
    v1::Fit fit;
    if (AgainstLocalFile()) {
      RETURN_IF_ERROR(ReadJsonFile(against_, fit));
      return fit;
    }
    v1::View view;
    if (!against_view_.empty()) {
      ViewParameters defaults;
      RETURN_IF_ERROR(ReadViewFile(against_view_, defaults, view));
    }
    ASSIGN_OR_RETURN(
        const client::Manifest other,
        invocation.client.GetManifest(against_, view, invocation.call));
    PrintWarnings(other.contents().warnings());
    for (const v1::TensorInfo& info : other.tensors()) {
      v1::Fit::Target& target = *fit.add_targets();
      target.set_name(info.name());
      target.set_dtype(info.dtype());
      *target.mutable_shape() = info.shape();
    }
    if (other.contents().unsupported().empty()) return fit;
    const auto& first = other.contents().unsupported(0);
    return Error(reason::kTensorUnsupported, "tensor ", Quote(first.name()),
                 " of ", Quote(against_),
                 " cannot be a target: ", first.reason(),
                 "; leave it out with --against-view");
  }

  std::string model_;
  v1::View view_;
  std::string against_;
  std::string against_view_;
  bool allow_partial_ = false;
  bool skip_enum_variants_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeCheckCommand() {
  return std::make_unique<CheckCommand>();
}

}  // namespace loadstone::cli
