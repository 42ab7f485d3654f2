#ifndef LOADSTONE_CORE_VIEW_VIEW_H_
#define LOADSTONE_CORE_VIEW_VIEW_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/base/call_once.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/tensor/named_tensor.h"
#include "loadstone/v1/tensor.pb.h"
#include "loadstone/v1/view.pb.h"

namespace loadstone {

struct MergeInputs;

// Puts the tensors that can be served first, and each kind in natural name
// order.
void PutInViewOrder(std::vector<NamedTensor>& tensors);

// A model as a view presents it. Immutable and thread-safe. It keeps its
// tensors' files open.
class ResolvedView {
 public:
  // Finds the tied tensors of `content`, which are in view order.
  // `operation_count` says how many recipes were made for them.
  static absl::StatusOr<ResolvedView> Create(
      std::shared_ptr<const Checkpoint> content,
      std::optional<v1::FitReport> fit_report, uint64_t operation_count);

  const std::string& format() const { return content_->format; }
  const std::map<std::string, std::string>& metadata() const {
    return content_->metadata;
  }
  // The readers' warnings, then the steps'.
  const std::vector<std::string>& warnings() const {
    return content_->warnings;
  }
  // Set if the view has a Fit step.
  const std::optional<v1::FitReport>& fit_report() const { return fit_report_; }

  // The tensors that can be served, in natural name order. An `index` below is
  // a position in this list.
  absl::Span<const NamedTensor> tensors() const { return tensors_; }
  // Those that cannot, in the same order.
  absl::Span<const NamedTensor> unsupported() const { return unsupported_; }
  // Of tensors().
  uint64_t total_bytes() const { return starts_.back(); }
  // Where each of tensors() starts if they lie end to end, then total_bytes().
  absl::Span<const uint64_t> starts() const { return starts_; }
  // The SHA-256 in hex of their names, each followed by a zero byte.
  const std::string& NamesSha256() const;

  // TENSOR_NOT_FOUND, naming a similar tensor if any, or TENSOR_UNSUPPORTED.
  absl::StatusOr<size_t> Find(absl::string_view name) const;
  // The first tensor with the very same elements: `index` itself, unless it is
  // an alias.
  size_t OriginalOf(size_t index) const { return originals_[index]; }
  // Overwrites `info`, which then serializes to little more than 1 MiB at most.
  // Using one message for many tensors spares its allocations.
  void Describe(size_t index, v1::TensorInfo& info) const;

  // MODEL_DOES_NOT_FIT, with the report summed up. Ask before any read.
  absl::Status CheckFits() const;
  // TENSOR_UNSUPPORTED if the model has tensor data and none could be listed.
  absl::Status CheckAnyListed() const;
  // The same, and also unless unsupported() is empty. Ask before reading all.
  absl::Status CheckAllSupported() const;

  // An estimate of the memory that this holds, for a cache.
  uint64_t MemoryBytes() const;
  // The part of that which the steps made, and which copies of tensors() share.
  uint64_t StepBytes() const;

 private:
  struct LazyDigest {
    absl::once_flag once;
    std::string hex;
  };

  ResolvedView() = default;

  std::shared_ptr<const Checkpoint> content_;
  std::optional<v1::FitReport> fit_report_;
  // The two parts of `content_->tensors`.
  absl::Span<const NamedTensor> tensors_;
  absl::Span<const NamedTensor> unsupported_;
  std::vector<size_t> originals_;
  std::vector<uint64_t> starts_ = {0};
  // Made on first use, since only reads over HTTP need it.
  std::shared_ptr<LazyDigest> names_sha256_ = std::make_shared<LazyDigest>();
  uint64_t operation_count_ = 0;
};

// One of several checkpoints that are read as one.
struct ViewPart {
  // Put before its tensors' names.
  std::string prefix;
  const Checkpoint* checkpoint = nullptr;
  // About weights that were passed over when its file was chosen.
  absl::Span<const std::string> choice_warnings;
};

// Runs `view.steps()`, touching no tensor data. The view's other fields say
// which checkpoints to read, so they are the caller's to apply. A model that
// does not fit is no error here; see ResolvedView::CheckFits(). A view with
// MergeLora steps needs `merge_inputs`.
//
// INVALID_REQUEST: a step that no model could satisfy.
// INVALID_PATTERN, NAME_COLLISION, STEP_NOT_APPLICABLE, LIMIT_EXCEEDED.
absl::StatusOr<ResolvedView> ApplyView(const Checkpoint& checkpoint,
                                       const v1::View& view,
                                       const Context& context);
absl::StatusOr<ResolvedView> ApplyView(
    absl::Span<const ViewPart> parts, const v1::View& view,
    const Context& context, const MergeInputs* merge_inputs = nullptr);

// What ApplyView() gives with no steps, but sharing `checkpoint` in place of
// copying it. Its tensors must be in view order.
absl::StatusOr<ResolvedView> ViewAsStored(
    std::shared_ptr<const Checkpoint> checkpoint, const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_VIEW_VIEW_H_
