// The steps come in a fixed order: drop what B does not need; rename or split
// each tensor of A; copy what is needed twice; permute; reshape; and join.

#include "core/values/step_writer.h"

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/values/name_rules.h"

namespace loadstone::values {
namespace {

using OriginPart = v1::TensorOrigin::Part;

// A tensor that the steps make from one piece of A: a tensor of B, or a part of
// one that is yet to be joined.
struct Output {
  std::string name;
  const OriginPart* part;
};

// The outputs of a tensor of A, by where their slices start. A tensor that is
// not cut has them all at 0.
using Outputs = std::map<int64_t, std::vector<Output>>;

// Between a tensor's name and the number of a part that awaits joining, and
// after the name of a slice that B does not need.
constexpr char kPartInfix[] = ".#part.";
constexpr char kUnusedInfix[] = ".#unused.";

std::string Anchored(const std::string& pattern) {
  return absl::StrCat("^", pattern, "$");
}

class StepWriter {
 public:
  StepWriter(const ResolvedView& a, const ResolvedView& b,
             absl::Span<const v1::TensorDiff> diffs)
      : a_(a) {
    absl::flat_hash_set<absl::string_view> cut;
    for (const v1::TensorDiff& diff : diffs) {
      if (!diff.has_origin()) continue;
      origins_[diff.name()] = &diff.origin();
      for (const OriginPart& part : diff.origin().parts()) {
        if (part.has_slice()) cut.insert(part.name());
      }
    }
    // A tensor that keeps its name comes first, so that its twins are copies.
    absl::flat_hash_set<absl::string_view> names_in_b;
    for (const NamedTensor& tensor : b.tensors())
      names_in_b.insert(tensor.name);
    for (const NamedTensor& tensor : a.tensors()) {
      const std::string& name = tensor.name;
      if (names_in_b.contains(name) && !origins_.contains(name) &&
          !cut.contains(name)) {
        outputs_[name][0].push_back({name, &OriginPart::default_instance()});
      }
    }
    ChoosePrefix(b);
    for (const NamedTensor& tensor : b.tensors()) {
      if (origins_.contains(tensor.name)) AddOutputs(tensor.name);
    }
  }

  std::vector<v1::Step> Write() && {
    DropUnneeded();
    RenameAndSplit();
    CopyTwins();
    Rearrange();
    Join();
    if (!prefix_.empty()) {
      steps_.emplace_back().mutable_rename()->set_pattern("^" + prefix_);
    }
    return std::move(steps_);
  }

 private:
  // A new name that A has too, but for its indices, could collide with a tensor
  // that is yet to be renamed, or match a later step. If there is any such
  // name, all new names get a prefix until the last step.
  void ChoosePrefix(const ResolvedView& b) {
    absl::flat_hash_set<std::string> patterns_in_a;
    for (const NamedTensor& tensor : a_.tensors()) {
      patterns_in_a.insert(PatternOf(tensor.name, SIZE_MAX));
    }
    if (absl::c_none_of(origins_, [&](const auto& entry) {
          return !StaysInPlace(entry.first) &&
                 patterns_in_a.contains(PatternOf(entry.first, SIZE_MAX));
        })) {
      return;
    }
    const auto has_prefix = [&](const NamedTensor& tensor) {
      return tensor.name.starts_with(prefix_);
    };
    prefix_ = "new:";
    while (absl::c_any_of(a_.tensors(), has_prefix) ||
           absl::c_any_of(b.tensors(), has_prefix)) {
      prefix_ += ':';
    }
  }

  // Whether B's tensor `name` comes from all of A's tensor of that name.
  bool StaysInPlace(absl::string_view name) const {
    const auto& parts = origins_.at(name)->parts();
    return parts.size() == 1 && parts[0].name() == name &&
           !parts[0].has_slice();
  }

  void AddOutputs(const std::string& name) {
    const v1::TensorOrigin& origin = *origins_.at(name);
    if (StaysInPlace(name)) {
      std::vector<Output>& twins = outputs_[name][0];
      twins.insert(twins.begin(), {name, &origin.parts(0)});
      return;
    }
    const bool joined = origin.parts_size() > 1;
    for (int i = 0; i < origin.parts_size(); ++i) {
      const OriginPart& part = origin.parts(i);
      outputs_[part.name()][part.slice().start()].push_back(
          {joined ? absl::StrCat(prefix_, name, kPartInfix, i) : prefix_ + name,
           &part});
    }
    if (!joined) return;
    NameRule& rule = joins_.emplace_back();
    rule.name = prefix_ + name;
    rule.new_names = {rule.name};
    rule.step.mutable_concat()->set_axis(origin.axis());
    rule.step.mutable_concat()->set_expected_count(origin.parts_size());
  }

  template <typename Visit>
  void ForEachPiece(Visit visit) const {
    for (const NamedTensor& tensor : a_.tensors()) {
      const auto found = outputs_.find(tensor.name);
      if (found == outputs_.end()) continue;
      for (const auto& [start, twins] : found->second) visit(twins);
    }
  }

  void DropUnneeded() {
    std::vector<std::string> names;
    std::vector<NameRule> rules;
    for (const NamedTensor& tensor : a_.tensors()) {
      names.push_back(tensor.name);
      if (!outputs_.contains(tensor.name)) rules.push_back({tensor.name});
    }
    if (rules.empty()) return;
    v1::Select& select = *steps_.emplace_back().mutable_select();
    for (const PatternRule& rule : Generalize(rules, names)) {
      select.add_exclude(Anchored(rule.pattern));
    }
  }

  // Slices that no output takes become parts too, to be dropped afterwards.
  NameRule SplitRule(const NamedTensor& tensor, const Outputs& outputs) {
    NameRule rule = {tensor.name};
    v1::Split& split = *rule.step.mutable_split();
    split.set_axis(outputs.begin()->second[0].part->slice().axis());
    int64_t covered = 0;
    const auto skip_to = [&](int64_t start) {
      if (start == covered) return;
      rule.new_names.push_back(
          absl::StrCat(tensor.name, kUnusedInfix, covered));
      split.add_sizes(start - covered);
      has_unused_slices_ = true;
    };
    for (const auto& [start, twins] : outputs) {
      skip_to(start);
      covered = twins[0].part->slice().stop();
      rule.new_names.push_back(twins[0].name);
      split.add_sizes(covered - start);
    }
    skip_to(tensor.tensor->shape()[split.axis()]);
    // Equal parts need no sizes, and then suit a model of any width.
    if (absl::c_count(split.sizes(), split.sizes(0)) == split.sizes_size()) {
      split.clear_sizes();
    }
    return rule;
  }

  void RenameAndSplit() {
    std::vector<std::string> names;
    std::vector<NameRule> rules;
    for (const NamedTensor& tensor : a_.tensors()) {
      const auto found = outputs_.find(tensor.name);
      if (found == outputs_.end()) continue;
      names.push_back(tensor.name);
      const Output& first = found->second.begin()->second[0];
      if (first.part->has_slice()) {
        rules.push_back(SplitRule(tensor, found->second));
      } else if (first.name != tensor.name) {
        rules.push_back({tensor.name, {first.name}});
      }
    }
    for (PatternRule& rule : Generalize(rules, names)) {
      if (rule.step.has_split()) {
        v1::Split& split = *rule.step.mutable_split();
        split.set_pattern(Anchored(rule.pattern));
        for (const std::string& text : rule.replacements) {
          split.add_replacements(text);
        }
      } else {
        rule.step.mutable_rename()->set_pattern(Anchored(rule.pattern));
        rule.step.mutable_rename()->set_replacement(rule.replacements[0]);
      }
      steps_.push_back(std::move(rule.step));
    }
    if (has_unused_slices_) {
      steps_.emplace_back().mutable_select()->add_exclude(
          PatternOf(kUnusedInfix, 0) + "[0-9]+$");
    }
  }

  void CopyTwins() {
    ForEachPiece([&](const std::vector<Output>& twins) {
      for (size_t i = 1; i < twins.size(); ++i) {
        const PatternRule rule =
            Generalize({{twins[0].name, {twins[i].name}}}, {})[0];
        v1::Copy& copy = *steps_.emplace_back().mutable_copy();
        copy.set_pattern(Anchored(rule.pattern));
        copy.set_replacement(rule.replacements[0]);
      }
    });
  }

  void Rearrange() {
    std::vector<std::string> names;
    std::vector<NameRule> permutes;
    std::vector<NameRule> reshapes;
    ForEachPiece([&](const std::vector<Output>& twins) {
      for (const auto& [name, part] : twins) {
        names.push_back(name);
        if (!part->axes().empty()) {
          permutes.push_back({name});
          *permutes.back().step.mutable_permute()->mutable_axes() =
              part->axes();
        }
        if (part->has_reshape()) {
          reshapes.push_back({name});
          *reshapes.back().step.mutable_reshape()->mutable_shape() =
              part->reshape().extents();
        }
      }
    });
    for (PatternRule& rule : Generalize(permutes, names)) {
      rule.step.mutable_permute()->set_pattern(Anchored(rule.pattern));
      steps_.push_back(std::move(rule.step));
    }
    for (PatternRule& rule : Generalize(reshapes, names)) {
      rule.step.mutable_reshape()->set_pattern(Anchored(rule.pattern));
      steps_.push_back(std::move(rule.step));
    }
  }

  void Join() {
    std::vector<std::string> names;
    names.reserve(joins_.size());
    for (const NameRule& rule : joins_) names.push_back(rule.name);
    for (PatternRule& rule : Generalize(joins_, names)) {
      v1::Concat& concat = *rule.step.mutable_concat();
      concat.add_patterns(Anchored(
          absl::StrCat(rule.pattern, PatternOf(kPartInfix, 0), "[0-9]+")));
      concat.set_replacement(rule.replacements[0]);
      steps_.push_back(std::move(rule.step));
    }
  }

  const ResolvedView& a_;
  // By name in B.
  absl::flat_hash_map<absl::string_view, const v1::TensorOrigin*> origins_;
  // By name in A.
  absl::flat_hash_map<std::string, Outputs> outputs_;
  std::vector<NameRule> joins_;
  std::string prefix_;
  bool has_unused_slices_ = false;
  std::vector<v1::Step> steps_;
};

}  // namespace

std::vector<v1::Step> WriteSteps(const ResolvedView& a, const ResolvedView& b,
                                 absl::Span<const v1::TensorDiff> diffs) {
  return StepWriter(a, b, diffs).Write();
}

}  // namespace loadstone::values
