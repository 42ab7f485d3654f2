#ifndef LOADSTONE_CORE_CODEGEN_BURN_LAYOUT_PROGRESS_H_
#define LOADSTONE_CORE_CODEGEN_BURN_LAYOUT_PROGRESS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "core/base/context.h"
#include "core/base/heap_meter.h"
#include "core/base/limits.h"

namespace loadstone::burn::layout {

// Checks a Context as work goes on whose steps are too small to check each.
class Progress {
 public:
  // `context` must outlive this.
  explicit Progress(const Context& context) : context_(context) {}

  // Notes a step that made `bytes`, which the next may copy a few times.
  void Add(uint64_t bytes) {
    constexpr uint64_t kCopies = 4;
    unchecked_bytes_ += bytes;
    if (unchecked_bytes_ < 64 * kKiB || stopped()) return;
    unchecked_bytes_ = 0;
    status_ = ExpectMemory(kCopies * bytes, context_);
  }

  // Once it is true, the work should end, and its result is void.
  bool stopped() const { return !status_.ok(); }
  const absl::Status& status() const { return status_; }

 private:
  const Context& context_;
  uint64_t unchecked_bytes_ = 0;
  absl::Status status_;
};

}  // namespace loadstone::burn::layout

#endif  // LOADSTONE_CORE_CODEGEN_BURN_LAYOUT_PROGRESS_H_
