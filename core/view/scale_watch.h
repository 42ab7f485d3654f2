#ifndef LOADSTONE_CORE_VIEW_SCALE_WATCH_H_
#define LOADSTONE_CORE_VIEW_SCALE_WATCH_H_

#include <compare>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "core/tensor/encoding.h"
#include "core/tensor/lazy_tensor.h"
#include "core/tensor/named_tensor.h"

namespace loadstone::view {

struct Entry;

// One of the parts of an encoding that a ScaleWatch holds.
struct WeightPart {
  bool operator==(const WeightPart&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const WeightPart& part) {
    return H::combine(std::move(state), part.encoding, part.index);
  }

  Encoding::Role role() const {
    return encoding == nullptr ? Encoding::Role::kActivationScale
                               : encoding->parts[index].role;
  }

  // Null for an activation scale that belongs to no one weight.
  const Encoding* encoding = nullptr;
  size_t index = 0;
};

// Whether the entry is made from a part of this kind.
bool HoldsCodes(const Entry& entry);
bool IsActivationScale(const Entry& entry);

// Follows a quantized model's codes and scales through a view's steps, and
// words a warning wherever steps that take them as stored tensors part them:
// codes alone look like a weight, and have the wrong values. It knows an entry
// by its `parts`, so renaming hides nothing.
class ScaleWatch {
 public:
  // Sets the `parts` of `entries`, which were just made of the checkpoint's
  // tensors, in order.
  void Load(const Checkpoint& checkpoint, absl::Span<Entry> entries);
  // For a weight that a step has made, and that lists all its named parts.
  void Add(std::shared_ptr<const Encoding> encoding);

  // Whether there has been no quantized weight.
  bool empty() const { return weights_.empty(); }
  // Whether the part was ever an entry.
  bool WasListed(const WeightPart& part) const {
    return listed_.contains(part);
  }

  bool IsScale(const Entry& entry) const;
  // One of the companions that decode `entry`. Null if it holds no codes, or
  // codes that need none.
  const Encoding::Part* ScaleOf(const Entry& entry) const;

  // Call it before `entry` gets the tensor `result`.
  void NoteChange(const Entry& entry, const LazyTensor& result);
  void NoteJoin(const Entry& member, const LazyTensor& joined);

  // The warnings about what was noted since the last call. `entries` are the
  // result of the step.
  std::vector<std::string> FinishStep(const std::vector<Entry>& entries);
  // The warnings about codes and scales that the view's result has apart. A
  // view may rename the two in different steps, so only its end counts.
  std::vector<std::string> FinishView(const std::vector<Entry>& entries) const;

 private:
  // What a step did to the places of a tensor's elements.
  struct Move {
    auto operator<=>(const Move&) const = default;

    bool is_join = false;
    // The one axis whose extent changed. Without one, all three are -1.
    int axis = -1;
    int64_t before = -1;
    int64_t after = -1;
  };
  using Moves = std::set<Move>;

  void NoteMove(const Entry& entry, const LazyTensor& result, bool is_join);
  // Whether `scale`, as it now is, still lines up with its codes.
  static bool Follows(const LazyTensor& scale, const Moves& scale_moves,
                      const Moves& code_moves, int code_rank);
  std::vector<std::string> FindMisaligned(const std::vector<Entry>& entries);

  // The listed companions that decoding takes.
  std::vector<WeightPart> ScalesOf(const Encoding& encoding) const;

  std::vector<std::shared_ptr<const Encoding>> weights_;
  absl::flat_hash_set<WeightPart> listed_;

  // These three are of the current step.
  absl::flat_hash_map<WeightPart, Moves> moves_;
  std::vector<std::string> cast_codes_;
  std::vector<std::string> rounded_scales_;
};

}  // namespace loadstone::view

#endif  // LOADSTONE_CORE_VIEW_SCALE_WATCH_H_
