#ifndef LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_SCOPES_H_
#define LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_SCOPES_H_

// The modules that a model had before its export, as far as its names show
// them. They only guide where code goes and what it is called: any scopes at
// all give a crate that computes the same.

#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/codegen/burn/program.h"
#include "core/graph/ir/ir.h"

namespace loadstone::burn {

using ScopeId = size_t;
inline constexpr ScopeId kRootScope = 0;

// One step of a path such as "model.layers.0.mlp", which has three.
struct Scope {
  // As "layers_0".
  std::string Label() const;

  // In snake case. It is empty for a list in a list.
  std::string name;
  // Its place in the list `name`, if it is in one.
  std::optional<int> index;
  ScopeId parent = kRootScope;
  int depth = 0;
};

// A scope's id is greater than its parent's.
class ScopeTree {
 public:
  const Scope& operator[](ScopeId id) const { return scopes_[id]; }
  size_t size() const { return scopes_.size(); }

  // The scope of each statement, from its node's name ("/layers.0/mlp/Add") or
  // metadata; else from the names of its weights or its output; else from the
  // statements around it.
  absl::StatusOr<std::vector<ScopeId>> OfStatements(
      const graph::Model& model, absl::Span<const Statement> statements,
      const Context& context);
  // The place of the weight `name`, which a node of `scope` reads; nothing if
  // its exporter made that name up.
  std::optional<ScopeId> OfWeight(absl::string_view name, ScopeId scope);
  ScopeId Child(ScopeId parent, const Scope& step);

  ScopeId CommonAncestor(ScopeId a, ScopeId b) const;
  // The scopes below `outer` that lead to `inner`, outermost first. They start
  // below the common ancestor if `inner` lies elsewhere.
  std::vector<ScopeId> Path(ScopeId outer, ScopeId inner) const;
  // As "model.layers.0".
  std::string Text(ScopeId id) const;

 private:
  std::optional<ScopeId> OfNode(const graph::Model& model,
                                const graph::Node& node);
  // Nothing unless `name` is a path, such as "/layers.0/mlp/Add".
  std::optional<ScopeId> OfPath(absl::string_view name);
  ScopeId Descend(ScopeId from, absl::Span<const Scope> steps);

  std::vector<Scope> scopes_{1};
  absl::flat_hash_map<std::tuple<ScopeId, std::string, std::optional<int>>,
                      ScopeId>
      children_;
};

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_SCOPES_H_
