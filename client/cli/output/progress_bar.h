#ifndef LOADSTONE_CLIENT_CLI_OUTPUT_PROGRESS_BAR_H_
#define LOADSTONE_CLIENT_CLI_OUTPUT_PROGRESS_BAR_H_

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "client/cli/options/command.h"

namespace loadstone::cli {

// A line on standard error, if that is a terminal. It is erased when this
// object is destroyed.
class ProgressBar {
 public:
  ProgressBar(std::string label, const Invocation& invocation);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // The invocation's options, with progress reported here.
  const client::CallOptions& call() const { return call_; }
  void Show(uint64_t done_bytes, uint64_t total_bytes);

 private:
  const std::string label_;
  const bool visible_;
  client::CallOptions call_;
  // The first report. A resumed transfer does not start from zero.
  absl::Time first_time_;
  uint64_t first_bytes_ = 0;
  absl::Time drawn_at_ = absl::InfinitePast();
};

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OUTPUT_PROGRESS_BAR_H_
