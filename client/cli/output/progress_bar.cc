#include "client/cli/output/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/cli/output/output.h"

namespace loadstone::cli {
namespace {

constexpr absl::Duration kRedrawInterval = absl::Milliseconds(100);
constexpr int kBarWidth = 24;
constexpr char kEraseLine[] = "\r\x1b[K";

size_t TerminalWidth() {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size.ws_col == 0 ? 80 : size.ws_col;
}

}  // namespace

ProgressBar::ProgressBar(std::string label, const Invocation& invocation)
    : label_(std::move(label)),
      visible_(isatty(STDERR_FILENO) != 0),
      call_(invocation.call) {
  call_.progress = [this](uint64_t done, uint64_t total) { Show(done, total); };
}

ProgressBar::~ProgressBar() {
  if (drawn_at_ != absl::InfinitePast()) std::cerr << kEraseLine;
}

void ProgressBar::Show(uint64_t done_bytes, uint64_t total_bytes) {
  const absl::Time now = absl::Now();
  if (!visible_ || now - drawn_at_ < kRedrawInterval) return;
  if (drawn_at_ == absl::InfinitePast() || done_bytes < first_bytes_) {
    first_time_ = now;
    first_bytes_ = done_bytes;
  }
  drawn_at_ = now;
  const double share = done_bytes >= total_bytes
                           ? 1.0
                           : static_cast<double>(done_bytes) / total_bytes;
  std::string line =
      absl::StrFormat("%s [%-*s] %3d%%  %s of %s", label_, kBarWidth,
                      std::string(static_cast<size_t>(share * kBarWidth), '#'),
                      static_cast<int>(share * 100), SizeText(done_bytes),
                      SizeText(total_bytes));
  if (now > first_time_) {
    const double rate =
        (done_bytes - first_bytes_) / absl::ToDoubleSeconds(now - first_time_);
    absl::StrAppend(&line, "  ", SizeText(static_cast<uint64_t>(rate)), "/s");
  }
  // A line that wrapped could not be erased.
  std::cerr << kEraseLine + line.substr(0, TerminalWidth() - 1);
}

}  // namespace loadstone::cli
