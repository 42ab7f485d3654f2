#include "core/view/scale_watch.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/view/segments.h"
#include "core/view/workspace.h"

namespace loadstone::view {
namespace {

// Adds "`before`NAMES`after`" to `warnings`, if there are any names.
void WarnOfNames(absl::string_view before, std::vector<std::string> names,
                 absl::string_view after, std::vector<std::string>& warnings) {
  if (names.empty()) return;
  absl::c_sort(names, NaturalLess);
  warnings.push_back(absl::StrCat(before, QuoteSome(names, 4), after));
}

// How many segments further down than its codes a stored scale lies: one for
// "fc.weight.absmax", and none for "fc.weight_scale".
int64_t DepthBelow(const NamedTensor& codes, const NamedTensor& scale) {
  return absl::c_count(scale.name, '.') - absl::c_count(codes.name, '.');
}

}  // namespace

void ScaleWatch::Load(const Checkpoint& checkpoint) {
  if (!loaded_.insert(&checkpoint).second) return;
  std::vector<QuantizedWeight> found = FindQuantizedWeights(checkpoint);
  if (found.empty()) return;
  for (QuantizedWeight& weight : found) {
    codes_[weight.codes] = weights_.size();
    scales_.insert(weight.scales.begin(), weight.scales.end());
    weights_.push_back(std::move(weight));
  }
  for (const NamedTensor& named : checkpoint.tensors) {
    if (IsActivationScale(named.name)) scales_.insert(&named);
  }
}

bool ScaleWatch::IsScale(const Entry& entry) const {
  return absl::c_any_of(entry.lineage.origins, [&](const NamedTensor* origin) {
    return scales_.contains(origin);
  });
}

const NamedTensor* ScaleWatch::ScaleOf(const Entry& entry) const {
  for (const NamedTensor* origin : entry.lineage.origins) {
    const auto found = codes_.find(origin);
    if (found != codes_.end()) return weights_[found->second].scales.front();
  }
  return nullptr;
}

void ScaleWatch::NoteChange(const Entry& entry, const LazyTensor& result) {
  if (weights_.empty()) return;
  const DataType from = entry.tensor->dtype();
  const DataType to = result.dtype();
  if (from == to) {
    if (!(result == *entry.tensor)) NoteMove(entry, result, /*is_join=*/false);
  } else if (ScaleOf(entry) != nullptr) {
    cast_codes_.push_back(entry.name);
  } else if (IsScale(entry) &&
             (KindOf(to) != KindOf(from) || BitWidth(to) <= BitWidth(from))) {
    rounded_scales_.push_back(entry.name);
  }
}

void ScaleWatch::NoteJoin(const Entry& member, const LazyTensor& joined) {
  if (weights_.empty() || joined.shape() == member.tensor->shape()) return;
  NoteMove(member, joined, /*is_join=*/true);
}

void ScaleWatch::NoteMove(const Entry& entry, const LazyTensor& result,
                          bool is_join) {
  const Shape& before = entry.tensor->shape();
  const Shape& after = result.shape();
  Move move{.is_join = is_join};
  int changed = 0;
  for (int axis = 0; before.size() == after.size() && axis < result.rank();
       ++axis) {
    if (before[axis] == after[axis]) continue;
    move = ++changed == 1 ? Move{is_join, axis, before[axis], after[axis]}
                          : Move{.is_join = is_join};
  }
  for (const NamedTensor* origin : entry.lineage.origins) {
    if (codes_.contains(origin) || scales_.contains(origin)) {
      moves_[origin].insert(move);
    }
  }
}

bool ScaleWatch::Follows(const LazyTensor& scale, const Moves& scale_moves,
                         const Moves& code_moves, int code_rank) {
  const auto is_harmless = [&](const Move& move) {
    // One factor for a whole tensor or axis holds for any part of it.
    if (move.is_join) return false;
    return scale.element_count() == 1 ||
           (move.axis >= 0 && scale.rank() == code_rank &&
            move.axis < code_rank && scale.shape()[move.axis] == 1);
  };
  if (scale_moves.empty()) return absl::c_all_of(code_moves, is_harmless);
  if (code_moves.empty()) {
    return scale.element_count() == 1 && scale_moves == Moves{Move()};
  }
  // Only the config states the size of a block. Sizes are powers of two, so
  // another ratio of extents means a short last block, which a cut would shift.
  return absl::c_all_of(code_moves, [&](Move move) {
    while (!scale_moves.contains(move)) {
      if (move.before <= 0 || move.before % 2 != 0 || move.after % 2 != 0) {
        return false;
      }
      move.before /= 2;
      move.after /= 2;
    }
    return true;
  });
}

std::vector<std::string> ScaleWatch::FindMisaligned(
    const std::vector<Entry>& entries) {
  if (moves_.empty()) return {};
  absl::flat_hash_map<const NamedTensor*, const LazyTensor*> current;
  for (const Entry& entry : entries) {
    if (!entry.tensor.has_value()) continue;
    for (const NamedTensor* origin : entry.lineage.origins) {
      current[origin] = &*entry.tensor;
    }
  }
  const Moves none;
  const auto moves_of = [&](const NamedTensor* stored) -> const Moves& {
    const auto found = moves_.find(stored);
    return found == moves_.end() ? none : found->second;
  };
  std::vector<std::string> names;
  for (const QuantizedWeight& weight : weights_) {
    // FinishView() tells of those that were dropped.
    if (!current.contains(weight.codes)) continue;
    for (const NamedTensor* scale : weight.scales) {
      if (current.contains(scale) &&
          !Follows(*current.at(scale), moves_of(scale), moves_of(weight.codes),
                   current.at(weight.codes)->rank())) {
        names.push_back(scale->name);
      }
    }
  }
  return names;
}

std::vector<std::string> ScaleWatch::FinishStep(
    const std::vector<Entry>& entries) {
  std::vector<std::string> warnings;
  WarnOfNames("the quantized codes ", std::exchange(cast_codes_, {}),
              " were cast without their scales being applied, so their values "
              "are not the weights; leave their type alone",
              warnings);
  WarnOfNames(
      "the scales ", std::exchange(rounded_scales_, {}),
      " were rounded, which changes the weights; leave their type alone",
      warnings);
  WarnOfNames("the stored scales ", FindMisaligned(entries),
              " were not cut, joined or rearranged as their quantized codes "
              "were; unless another step does that, the weights are wrong",
              warnings);
  moves_.clear();
  return warnings;
}

std::vector<std::string> ScaleWatch::FinishView(
    const std::vector<Entry>& entries) const {
  if (weights_.empty()) return {};
  absl::flat_hash_map<const NamedTensor*, std::vector<absl::string_view>> names;
  for (const Entry& entry : entries) {
    for (const NamedTensor* origin : entry.lineage.origins) {
      names[origin].push_back(entry.name);
    }
  }
  std::vector<std::string> bare_codes;
  std::vector<std::string> bare_scales;
  for (const QuantizedWeight& weight : weights_) {
    const std::vector<absl::string_view> code_names = names[weight.codes];
    absl::flat_hash_set<absl::string_view> bare;
    for (const NamedTensor* scale : weight.scales) {
      // Loaders look for a scale in the module that has the codes.
      absl::flat_hash_set<absl::string_view> modules;
      for (absl::string_view name : names[scale]) {
        if (code_names.empty()) bare_scales.emplace_back(name);
        for (int64_t up = DepthBelow(*weight.codes, *scale); up >= 0; --up) {
          name = ModuleOf(name);
        }
        modules.insert(name);
      }
      for (const absl::string_view name : code_names) {
        if (!modules.contains(ModuleOf(name))) bare.insert(name);
      }
    }
    for (const absl::string_view name : bare) bare_codes.emplace_back(name);
  }
  std::vector<std::string> warnings;
  WarnOfNames("the quantized codes ", std::move(bare_codes),
              " are left without their scales, so their values are not the "
              "weights; keep, rename and copy each module's scales with them",
              warnings);
  WarnOfNames("the scales ", std::move(bare_scales),
              " are left without their quantized codes; keep both or neither",
              warnings);
  return warnings;
}

}  // namespace loadstone::view
