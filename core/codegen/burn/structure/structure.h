#ifndef LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_STRUCTURE_H_
#define LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_STRUCTURE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/codegen/burn/program.h"
#include "core/graph/ir/ir.h"

namespace loadstone::burn {

// What Partition() is for Burn 0.21: takes the statements of `program`, which
// is spelled for a later Burn, and returns Model and then each other type of
// module. These follow the modules that `model` had before its export.
//
// 1. Each statement gets a scope (scopes.h).
// 2. A scope with several weights becomes a module (grouping.h), from the
//    inside out, and equal modules share a type (assembly.h).
// 3. Numbered modules of one type become a Vec and a loop (repeats.h), and each
//    module's statements are put in one order (ordering.h).
// 4. A `forward` that is still long is cut into parts, as for Burn 0.21.
// 5. Many inputs and outputs become lists and structs (signature.h).
// 6. Variables get their names (variable_names.h).
//
// Until the source is written, everything keeps its unique name, so that no
// name of the user's is ever taken for one of ours.
absl::StatusOr<std::vector<Module>> Structure(const graph::Model& model,
                                              Program& program,
                                              const Context& context);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_STRUCTURE_H_
