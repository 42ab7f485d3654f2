#include "core/codegen/burn/structure/scopes.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/codegen/burn/structure/identifiers.h"

namespace loadstone::burn {

namespace {

// What lies deeper, or further into a name, is ignored.
constexpr int kMaxScopeDepth = 12;
constexpr size_t kMaxScopedNameBytes = 512;

// The steps of "model.layers.0.mlp". TorchScript's exporter writes that as
// "/model/layers.0/mlp", and repeats the name of a Sequential before its items:
// "/layer1/layer1.0/conv1".
std::vector<Scope> StepsOf(absl::string_view path) {
  std::vector<absl::string_view> words;
  absl::string_view previous;
  for (const absl::string_view part : absl::StrSplit(
           path.substr(0, kMaxScopedNameBytes), '/', absl::SkipEmpty())) {
    const bool repeats = absl::StartsWith(part, absl::StrCat(previous, "."));
    for (const absl::string_view word :
         absl::StrSplit(part.substr(repeats ? previous.size() : 0), '.',
                        absl::SkipEmpty()))
      words.push_back(word);
    previous = part;
  }
  std::vector<Scope> steps;
  for (const absl::string_view word : words) {
    int index = 0;
    if (!absl::c_all_of(word, absl::ascii_isdigit) ||
        !absl::SimpleAtoi(word, &index)) {
      steps.push_back({SnakeCase(word)});
    } else if (steps.empty() || steps.back().index) {
      steps.push_back({"", index});
    } else {
      steps.back().index = index;
    }
  }
  return steps;
}

// Whether an exporter named the weight, as in "onnx::MatMul_12",
// "/fc/Constant_output_0", "val_7" or "381".
bool IsMadeUp(absl::string_view name) {
  return name.empty() || absl::StrContains(name, "::") ||
         absl::StartsWith(name, "/") || absl::StartsWith(name, "val_") ||
         absl::StartsWith(name, "ortshared_") ||
         absl::c_all_of(name, absl::ascii_isdigit);
}

}  // namespace

std::string Scope::Label() const {
  return index ? absl::StrCat(name, name.empty() ? "" : "_", *index) : name;
}

absl::StatusOr<std::vector<ScopeId>> ScopeTree::OfStatements(
    const graph::Model& model, absl::Span<const Statement> statements,
    const Context& context) {
  std::vector<std::optional<ScopeId>> named(statements.size());
  for (size_t i = 0; i < statements.size(); ++i) {
    const graph::Node* node = statements[i].node;
    if (node == nullptr) continue;
    RETURN_IF_ERROR(context.Check());
    // A node may have as many statements as inputs, which OfNode() walks.
    const bool repeats = i > 0 && statements[i - 1].node == node;
    named[i] = repeats ? named[i - 1] : OfNode(model, *node);
  }
  // Of the nodes that one was lowered to, only some have a weight or an output
  // with a name. The others go with the next that has.
  absl::flat_hash_map<const std::string*, std::optional<ScopeId>> of_source;
  for (size_t i = statements.size(); i-- > 0;) {
    const graph::Node* node = statements[i].node;
    if (node == nullptr || !node->lowered_from) continue;
    std::optional<ScopeId>& later = of_source[node->lowered_from.get()];
    named[i] = later = named[i] ? named[i] : later;
  }
  std::vector<ScopeId> scopes;
  scopes.reserve(statements.size());
  // The list item that was met last, to which a nameless node likely belongs.
  ScopeId block = kRootScope;
  for (const std::optional<ScopeId>& scope : named) {
    if (scope) {
      const std::vector<ScopeId> path = Path(kRootScope, *scope);
      const auto item = absl::c_find_if(
          path, [&](ScopeId id) { return scopes_[id].index.has_value(); });
      block = item == path.end() ? kRootScope : *item;
    }
    scopes.push_back(scope.value_or(block));
  }
  return scopes;
}

std::optional<ScopeId> ScopeTree::OfNode(const graph::Model& model,
                                         const graph::Node& node) {
  const absl::string_view name = node.original_name;
  if (const auto found = model.node_scopes.find(node.original_name);
      found != model.node_scopes.end()) {
    return Descend(kRootScope, StepsOf(found->second));
  }
  if (const std::optional<ScopeId> scope = OfPath(name)) return scope;
  for (const graph::ValueId input : node.inputs) {
    if (!model.FindConstant(input)) continue;
    const absl::string_view weight = model.values[input].original_name;
    const size_t end = weight.rfind('.');
    if (end == absl::string_view::npos || IsMadeUp(weight)) continue;
    return Descend(kRootScope, StepsOf(weight.substr(0, end)));
  }
  // ONNX Runtime gives a fused node a new name, but keeps that of its output.
  return node.output(0) == graph::kAbsent
             ? std::nullopt
             : OfPath(model.values[node.output(0)].original_name);
}

std::optional<ScopeId> ScopeTree::OfPath(absl::string_view name) {
  const size_t end = name.rfind('/');
  if (end == absl::string_view::npos) return std::nullopt;
  return Descend(kRootScope, StepsOf(name.substr(0, end)));
}

std::optional<ScopeId> ScopeTree::OfWeight(absl::string_view name,
                                           ScopeId scope) {
  const std::vector<Scope> steps = StepsOf(name);
  if (IsMadeUp(name) || steps.empty()) return std::nullopt;
  // The names of weights and of nodes need not start alike.
  size_t own = scope == kRootScope ? 0 : steps.size() - 1;
  for (size_t i = 0; i + 1 < steps.size(); ++i) {
    if (steps[i].Label() == scopes_[scope].Label()) own = i + 1;
  }
  return Descend(scope, absl::MakeSpan(steps).subspan(own));
}

ScopeId ScopeTree::Descend(ScopeId from, absl::Span<const Scope> steps) {
  for (const Scope& step : steps) {
    if (scopes_[from].depth >= kMaxScopeDepth) break;
    from = Child(from, step);
  }
  return from;
}

ScopeId ScopeTree::Child(ScopeId parent, const Scope& step) {
  const auto [child, added] =
      children_.try_emplace({parent, step.name, step.index}, scopes_.size());
  if (added) {
    scopes_.push_back(
        {step.name, step.index, parent, scopes_[parent].depth + 1});
  }
  return child->second;
}

ScopeId ScopeTree::CommonAncestor(ScopeId a, ScopeId b) const {
  while (a != b) {
    ScopeId& later = a > b ? a : b;
    later = scopes_[later].parent;
  }
  return a;
}

std::vector<ScopeId> ScopeTree::Path(ScopeId outer, ScopeId inner) const {
  std::vector<ScopeId> path;
  for (const ScopeId top = CommonAncestor(outer, inner); inner != top;
       inner = scopes_[inner].parent) {
    path.push_back(inner);
  }
  absl::c_reverse(path);
  return path;
}

std::string ScopeTree::Text(ScopeId id) const {
  std::vector<std::string> words;
  for (const ScopeId each : Path(kRootScope, id)) {
    const Scope& step = scopes_[each];
    if (!step.name.empty()) words.push_back(step.name);
    if (step.index) words.push_back(absl::StrCat(*step.index));
  }
  return absl::StrJoin(words, ".");
}

}  // namespace loadstone::burn
