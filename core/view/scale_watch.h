#ifndef LOADSTONE_CORE_VIEW_SCALE_WATCH_H_
#define LOADSTONE_CORE_VIEW_SCALE_WATCH_H_

#include <compare>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/tensor/lazy_tensor.h"
#include "core/tensor/named_tensor.h"
#include "core/view/quantized_weights.h"

namespace loadstone::view {

struct Entry;

// Follows a quantized model's codes and scales through a view's steps, and
// words a warning wherever they part: codes alone look like a weight, and have
// the wrong values. It knows an entry by the stored tensors that it is made
// from, so renaming hides nothing.
class ScaleWatch {
 public:
  // `checkpoint` must outlive this.
  void Load(const Checkpoint& checkpoint);

  bool IsScale(const Entry& entry) const;
  // One of the stored scales that decode `entry`. Null if it holds no codes.
  const NamedTensor* ScaleOf(const Entry& entry) const;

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

  absl::flat_hash_set<const Checkpoint*> loaded_;
  std::vector<QuantizedWeight> weights_;
  // From stored codes to their position in `weights_`.
  absl::flat_hash_map<const NamedTensor*, size_t> codes_;
  absl::flat_hash_set<const NamedTensor*> scales_;

  // These three are of the current step.
  absl::flat_hash_map<const NamedTensor*, Moves> moves_;
  std::vector<std::string> cast_codes_;
  std::vector<std::string> rounded_scales_;
};

}  // namespace loadstone::view

#endif  // LOADSTONE_CORE_VIEW_SCALE_WATCH_H_
