#ifndef LOADSTONE_CORE_VIEW_WORKSPACE_H_
#define LOADSTONE_CORE_VIEW_WORKSPACE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/tensor/encoding.h"
#include "core/tensor/lazy_tensor.h"
#include "core/tensor/named_tensor.h"
#include "core/view/scale_watch.h"
#include "loadstone/v1/view.pb.h"

namespace loadstone {
struct MergeInputs;
}  // namespace loadstone

namespace loadstone::view {

// The stored tensors that a tensor is made from.
struct Lineage {
  static Lineage Of(const NamedTensor& stored);
  // Of a tensor that is made from all of `members`.
  static absl::StatusOr<Lineage> Join(absl::Span<const Lineage* const> members,
                                      const Limits& limits);

  // Each appears once. The view's checkpoints own them.
  absl::InlinedVector<const NamedTensor*, 1> origins;
  // The bytes that their source names take in a TensorInfo.
  uint64_t name_bytes = 0;
  // How many elements their files store, capped at 2^63. A tensor that has more
  // than this must repeat some, as a broadcast does.
  uint64_t elements = 0;
  // How many tensors were joined to make it, repeats included.
  uint64_t pieces = 1;
};

// A tensor between two steps.
struct Entry {
  // The same parameter under another name.
  Entry Renamed(std::string new_name) const;
  // A new parameter that is made from this one.
  Entry Derived(std::string new_name) const;
  // "'fc.weight' (F32 [2, 3])", for messages.
  std::string Describe() const;
  // Whether it stands for all parts of `encoding`; see WithWholeWeights().
  bool is_whole_weight() const { return !part_lineages.empty(); }

  std::string name;
  // Empty if it cannot be served. Steps then change its name alone.
  std::optional<LazyTensor> tensor;
  std::string unsupported_reason;
  std::optional<uint64_t> parameter_id;
  Lineage lineage;
  // Set if it holds a quantised weight's codes. A step that computes with a
  // weight's values must refuse such an entry.
  std::shared_ptr<const Encoding> encoding;
  // The parts of quantised weights that it is made from. Each appears once.
  std::vector<WeightPart> parts;
  // Of a whole weight: one for each part of `encoding`.
  std::vector<Lineage> part_lineages;
  // Of a whole weight: whether the step's patterns match its stored codes and
  // scales as well.
  bool is_chosen_as_stored = false;
};

// Holds `stored`, which a view knows as `name`, to the limits on names.
absl::Status CheckNames(absl::string_view name, const NamedTensor& stored,
                        const Limits& limits);

// The failure of an operation on `entry`'s tensor, as a step reports it.
absl::Status StepFailure(const absl::Status& cause, const Entry& entry);

// The tensors that a view's steps work on. It checks every change against the
// limits.
class Workspace {
 public:
  explicit Workspace(const Context& context) : context_(context) {}

  const Context& context() const { return context_; }
  const Limits& limits() const { return context_.limits(); }

  // In no set order. Steps may drop entries and Transform() them in place;
  // names change through Stage() and Commit().
  std::vector<Entry>& entries() { return entries_; }

  // Load() and Transform() keep it informed.
  ScaleWatch& scales() { return scales_; }

  // Adds a checkpoint's tensors, which must outlive this, under `prefix`.
  absl::Status Load(const Checkpoint& checkpoint, absl::string_view prefix);
  // The value of the first loaded checkpoint that has this metadata, or null.
  const std::string* FindMetadata(const std::string& key) const;
  // NAME_COLLISION if two of the loaded checkpoints gave the same name.
  absl::Status CheckPartsAreDistinct() const;

  // A step that changes names builds a new list of entries: it calls Stage()
  // for each, and then Commit(). `former_name` is for errors, and must stay
  // valid until then.
  absl::Status Stage(Entry entry, absl::string_view former_name);
  // Stages a quantised weight that was made from `source`: one entry for each
  // part of `encoding`, under that part's name.
  absl::Status StageEncoded(const Entry& source, Encoding encoding);
  // Replaces entries() with the staged ones, unless two names collide.
  absl::Status Commit();

  // Gives `entry` the outcome of an operation on its tensor. An error names the
  // tensor and its shape.
  absl::Status Transform(Entry& entry, absl::StatusOr<LazyTensor> outcome);
  // Checks `entry`, which was just made from `input_count` tensors, against the
  // limits, and adds that operation to work().
  absl::Status Account(const Entry& entry, uint64_t input_count);
  // Counts a pass of one pattern over all entries, before it is made.
  absl::Status AccountPattern();
  // The operations counted so far.
  uint64_t work() const { return work_; }

  // Warnings start with `label`, such as "step 2 (rename)", from now on.
  void set_label(std::string label) { label_ = std::move(label); }
  void Warn(absl::string_view message);
  void WarnUnmatched(absl::string_view pattern);
  std::vector<std::string> TakeWarnings();

  // What MergeLora steps draw on, or null.
  const MergeInputs* merge_inputs = nullptr;
  // What the last Adapt step converted from and to.
  std::optional<std::pair<v1::Convention, v1::Convention>> adaptation;
  std::optional<v1::FitReport> fit_report;
  // Whether steps that cut or join a quantised weight take its scales along.
  bool carries_scales = true;
  // Whether such a step has chosen codes or scales by their stored names.
  bool has_step_on_stored_parts = false;

 private:
  const Context& context_;
  std::vector<Entry> entries_;
  std::vector<Entry> staged_;
  std::vector<const Checkpoint*> loaded_;
  ScaleWatch scales_;
  std::vector<absl::string_view> former_names_;
  uint64_t prefix_bytes_ = 0;
  uint64_t loaded_text_bytes_ = 0;
  uint64_t staged_text_bytes_ = 0;
  uint64_t work_ = 0;
  uint64_t matches_ = 0;
  std::string label_;
  std::vector<std::string> warnings_;
  uint64_t warning_count_ = 0;
};

}  // namespace loadstone::view

#endif  // LOADSTONE_CORE_VIEW_WORKSPACE_H_
