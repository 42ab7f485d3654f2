#include <cmath>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "client/cli/commands/commands.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/diff_text.h"
#include "client/cli/output/output.h"
#include "client/cli/output/progress_bar.h"
#include "client/cpp/staged_files.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

Option ToleranceOption(std::string names, double& target, std::string help) {
  return {std::move(names), "NUMBER", std::move(help),
          [&target](const std::string& value) {
            if (absl::SimpleAtod(value, &target) && std::isfinite(target) &&
                target >= 0) {
              return absl::OkStatus();
            }
            return Error(reason::kInvalidRequest, Quote(value),
                         " is not a tolerance, such as 1e-5");
          }};
}

class DiffCommand : public Command {
 public:
  Options DeclareOptions() override {
    Options options = WithViewOptions(
        {ModelArgument(*request_.mutable_a()->mutable_model(), "A"),
         ModelArgument(*request_.mutable_b()->mutable_model(), "B"),
         ToleranceOption("--atol", absolute_tolerance_,
                         "Values agree if |a - b| <= atol + rtol * |b|"),
         ToleranceOption("--rtol", relative_tolerance_,
                         "Both are 0 by default"),
         Switch("--ignore-dtypes", ignore_dtypes_,
                "Let tensors of different types agree"),
         Text("--write-view", "FILE", view_file_,
              "Write the view that turns A into B")},
        *request_.mutable_a()->mutable_view());
    Options of_b = WithViewOptions({}, *request_.mutable_b()->mutable_view());
    for (Option& option : of_b) {
      option.help = "As " + option.names;
      option.names.insert(2, "b-");
    }
    AddGroup(options, "B's view (the options above are A's)", std::move(of_b));
    return options;
  }

  absl::Status Run(const Invocation& invocation) override {
    std::filesystem::path view_path;
    if (!view_file_.empty()) {
      ASSIGN_OR_RETURN(view_path, client::ResolveOutputFile(view_file_));
    }
    request_.set_absolute_tolerance(absolute_tolerance_);
    request_.set_relative_tolerance(relative_tolerance_);
    request_.set_ignore_dtypes(ignore_dtypes_);
    ASSIGN_OR_RETURN(
        const v1::DiffModelsResponse diff,
        invocation.client.Diff(request_,
                               ProgressBar("Comparing", invocation).call()));
    PrintWarnings(diff.warnings());
    if (invocation.json) {
      RETURN_IF_ERROR(PrintJson(diff));
    } else {
      PrintDiff(diff);
    }
    if (!view_path.empty()) RETURN_IF_ERROR(WriteView(diff, view_path));
    if (diff.agree()) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat(
        "the models differ",
        view_path.empty() ? "" : "; wrote the view " + Quote(view_file_)));
  }

 private:
  absl::Status WriteView(const v1::DiffModelsResponse& diff,
                         const std::filesystem::path& path) const {
    ASSIGN_OR_RETURN(const std::string text,
                     ViewFileText(request_.a().view(), diff));
    ASSIGN_OR_RETURN(const auto files,
                     client::StagedFiles::Create(path.parent_path()));
    RETURN_IF_ERROR(files->Begin(path.filename()));
    RETURN_IF_ERROR(files->Append(text));
    RETURN_IF_ERROR(files->Commit().status());

    const auto undecided = absl::c_count_if(
        diff.tensors(),
        [](const v1::TensorDiff& each) { return each.origin().undecided(); });
    if (undecided > 0) {
      PrintWarning(absl::StrCat("values do not decide the match for ",
                                CountText(undecided, "tensor"),
                                ", so names did; check the view's comments "
                                "before using it on another checkpoint"));
    }
    if (diff.unexplained_count() > 0) {
      PrintWarning(absl::StrCat("the view does not reproduce ",
                                CountText(diff.unexplained_count(), "tensor"),
                                " of B; its comments list them"));
    }
    return absl::OkStatus();
  }

  v1::DiffModelsRequest request_;
  double absolute_tolerance_ = 0;
  double relative_tolerance_ = 0;
  bool ignore_dtypes_ = false;
  std::string view_file_;
};

}  // namespace

std::unique_ptr<Command> MakeDiffCommand() {
  return std::make_unique<DiffCommand>();
}

}  // namespace loadstone::cli
