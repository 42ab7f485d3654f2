#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "client/cli/commands/commands.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/output.h"
#include "client/cli/output/progress_bar.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/shape.h"

namespace loadstone::cli {
namespace {

constexpr int kTerminalBins = 12;
constexpr size_t kDigestCharacters = 12;

// A bar for each bin. Only an empty bin is blank, so that outliers show.
std::string HistogramText(const v1::TensorStats& stats) {
  constexpr const char* kBars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  if (!stats.has_min() || stats.histogram().empty()) return "";
  const auto fullest =
      static_cast<double>(*absl::c_max_element(stats.histogram()));
  std::string text;
  for (const uint64_t count : stats.histogram()) {
    const double share = static_cast<double>(count) / std::max(fullest, 1.0);
    text += kBars[static_cast<int>(std::ceil(share * (std::size(kBars) - 1)))];
  }
  return text;
}

void PrintStats(const v1::GetStatsResponse& report, bool with_histograms) {
  std::vector<std::vector<std::string>> rows = {
      {"NAME", "DTYPE", "SHAPE", "MIN", "MAX", "MEAN", "STD", "NAN", "INF",
       "ZERO", "SHA-256", with_histograms ? "HISTOGRAM" : ""}};
  for (const v1::TensorStats& stats : report.tensors()) {
    const auto figure = [&](double value) {
      return stats.has_min() ? absl::StrFormat("%.5g", value) : "-";
    };
    rows.push_back(
        {stats.name(), std::string(DataTypeName(stats.dtype())),
         ShapeText(stats.shape()), figure(stats.min()), figure(stats.max()),
         figure(stats.mean()), figure(stats.standard_deviation()),
         CountText(stats.nan_count()), CountText(stats.infinity_count()),
         CountText(stats.zero_count()),
         stats.sha256().substr(0, kDigestCharacters), HistogramText(stats)});
  }
  PrintTable("lllrrrrrrrll", std::move(rows));
}

class StatsCommand : public Command {
 public:
  Options DeclareOptions() override {
    return WithViewOptions(
        {ModelArgument(model_),
         Switch("--check-finite", check_finite_,
                "Exit 1 if any tensor has NaN or infinity"),
         Number("--bins", "N", bins_,
                "Bins of each histogram (default: 12 on a terminal, else 0)")},
        view_);
  }

  absl::Status Run(const Invocation& invocation) override {
    if (bins_ < 0) {
      bins_ =
          !invocation.json && isatty(STDOUT_FILENO) != 0 ? kTerminalBins : 0;
    }
    ASSIGN_OR_RETURN(
        const v1::GetStatsResponse report,
        invocation.client.GetStats(model_, view_, bins_,
                                   ProgressBar("Reading", invocation).call()));
    PrintWarnings(report.warnings());
    std::vector<std::string> not_finite;
    for (const v1::TensorStats& stats : report.tensors()) {
      if (stats.nan_count() > 0 || stats.infinity_count() > 0) {
        not_finite.push_back(stats.name());
      }
    }
    if (invocation.json) {
      RETURN_IF_ERROR(PrintJson(report));
    } else {
      PrintStats(report, bins_ > 0);
      std::cout << '\n'
                << CountText(report.tensors_size(), "tensor") << ", "
                << CountText(not_finite.size()) << " with NaN or infinity\n";
    }
    if (!check_finite_ || not_finite.empty()) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat(Quote(model_), " has NaN or infinity in ",
                     QuoteSome(not_finite, /*most=*/100)));
  }

 private:
  std::string model_;
  v1::View view_;
  bool check_finite_ = false;
  // Negative unless it was given.
  int bins_ = -1;
};

}  // namespace

std::unique_ptr<Command> MakeStatsCommand() {
  return std::make_unique<StatsCommand>();
}

}  // namespace loadstone::cli
