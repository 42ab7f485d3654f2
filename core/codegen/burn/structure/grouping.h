#ifndef LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_GROUPING_H_
#define LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_GROUPING_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/codegen/burn/structure/assembly.h"
#include "core/codegen/burn/structure/scopes.h"

namespace loadstone::burn {

// The steps of a submodule, or without a scope one step that is in none.
struct StepGroup {
  std::optional<ScopeId> scope;
  std::vector<Step> steps;
};

// Sorts the steps of the module `scope` into its submodules, in an order in
// which they can run. `is_module` says which scopes may become one.
//
// A value that others read, and that owes nothing to a submodule's weights, is
// taken out of it: an exporter leaves a mask that all layers share in the
// first. A scope that cannot run as one call, since something outside it runs
// in its midst, is struck from `is_module`.
absl::StatusOr<std::vector<StepGroup>> GroupByScope(
    Assembly& assembly, ScopeId scope, std::vector<Step> steps,
    std::vector<bool>& is_module, const Context& context);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_GROUPING_H_
