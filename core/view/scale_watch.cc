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
int64_t DepthBelow(const WeightPart& scale) {
  const std::vector<Encoding::Part>& parts = scale.encoding->parts;
  return absl::c_count(parts[scale.index].name, '.') -
         absl::c_count(parts[0].name, '.');
}

bool HasRole(const Entry& entry, Encoding::Role role) {
  return absl::c_any_of(entry.parts, [role](const WeightPart& part) {
    return part.role() == role;
  });
}

}  // namespace

bool HoldsCodes(const Entry& entry) {
  return HasRole(entry, Encoding::Role::kCodes);
}

bool IsActivationScale(const Entry& entry) {
  return HasRole(entry, Encoding::Role::kActivationScale);
}

void ScaleWatch::Load(const Checkpoint& checkpoint, absl::Span<Entry> entries) {
  absl::flat_hash_map<absl::string_view, WeightPart> companions;
  bool is_quantized = false;
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::shared_ptr<const Encoding>& encoding = entries[i].encoding;
    if (encoding == nullptr) continue;
    is_quantized = true;
    entries[i].parts = {{encoding.get(), 0}};
    // A view may name one file many times.
    if (listed_.insert(entries[i].parts[0]).second)
      weights_.push_back(encoding);
    for (size_t j = 1; j < encoding->parts.size(); ++j) {
      const std::string& name = encoding->parts[j].name;
      if (!name.empty()) companions[name] = {encoding.get(), j};
    }
  }
  for (size_t i = 0; is_quantized && i < entries.size(); ++i) {
    const std::string& name = checkpoint.tensors[i].name;
    if (entries[i].encoding != nullptr) continue;
    if (const auto found = companions.find(name); found != companions.end()) {
      entries[i].parts = {found->second};
      listed_.insert(found->second);
    } else if (!ActivationScaleEnding(name).empty()) {
      entries[i].parts = {WeightPart()};
    }
  }
}

void ScaleWatch::Add(std::shared_ptr<const Encoding> encoding) {
  for (size_t i = 0; i < encoding->parts.size(); ++i) {
    if (!encoding->parts[i].name.empty()) listed_.insert({encoding.get(), i});
  }
  weights_.push_back(std::move(encoding));
}

std::vector<WeightPart> ScaleWatch::ScalesOf(const Encoding& encoding) const {
  std::vector<WeightPart> scales;
  for (size_t i = 1; i < encoding.parts.size(); ++i) {
    if (encoding.parts[i].is_needed() && WasListed({&encoding, i})) {
      scales.push_back({&encoding, i});
    }
  }
  return scales;
}

bool ScaleWatch::IsScale(const Entry& entry) const {
  return absl::c_any_of(entry.parts, [](const WeightPart& part) {
    return part.role() != Encoding::Role::kCodes &&
           part.role() != Encoding::Role::kBias;
  });
}

const Encoding::Part* ScaleWatch::ScaleOf(const Entry& entry) const {
  for (const WeightPart& part : entry.parts) {
    if (part.role() != Encoding::Role::kCodes) continue;
    const std::vector<WeightPart> scales = ScalesOf(*part.encoding);
    if (!scales.empty()) return &part.encoding->parts[scales[0].index];
  }
  return nullptr;
}

void ScaleWatch::NoteChange(const Entry& entry, const LazyTensor& result) {
  if (weights_.empty()) return;
  const DataType from = entry.tensor->dtype();
  const DataType to = result.dtype();
  if (from == to) {
    if (!(result == *entry.tensor)) NoteMove(entry, result, /*is_join=*/false);
  } else if (HoldsCodes(entry)) {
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
  for (const WeightPart& part : entry.parts) moves_[part].insert(move);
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
  absl::flat_hash_map<WeightPart, const LazyTensor*> current;
  for (const Entry& entry : entries) {
    if (!entry.tensor.has_value()) continue;
    for (const WeightPart& part : entry.parts) current[part] = &*entry.tensor;
  }
  const Moves none;
  const auto moves_of = [&](const WeightPart& part) -> const Moves& {
    const auto found = moves_.find(part);
    return found == moves_.end() ? none : found->second;
  };
  std::vector<std::string> names;
  for (const auto& [codes, tensor] : current) {
    // FinishView() tells of those that were dropped.
    if (codes.role() != Encoding::Role::kCodes) continue;
    for (const WeightPart& scale : ScalesOf(*codes.encoding)) {
      if (current.contains(scale) &&
          !Follows(*current.at(scale), moves_of(scale), moves_of(codes),
                   tensor->rank())) {
        names.push_back(codes.encoding->parts[scale.index].name);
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
              "are not the weights; use a Dequantize step",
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
  absl::flat_hash_map<WeightPart, std::vector<absl::string_view>> names;
  for (const Entry& entry : entries) {
    for (const WeightPart& part : entry.parts)
      names[part].push_back(entry.name);
  }
  std::vector<std::string> bare_codes;
  std::vector<std::string> bare_scales;
  for (const std::shared_ptr<const Encoding>& weight : weights_) {
    const std::vector<absl::string_view> code_names =
        names[WeightPart{weight.get(), 0}];
    absl::flat_hash_set<absl::string_view> bare;
    for (const WeightPart& scale : ScalesOf(*weight)) {
      // Loaders look for a scale in the module that has the codes.
      absl::flat_hash_set<absl::string_view> modules;
      for (absl::string_view name : names[scale]) {
        if (code_names.empty()) bare_scales.emplace_back(name);
        for (int64_t up = DepthBelow(scale); up >= 0; --up) {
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
