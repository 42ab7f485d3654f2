#ifndef LOADSTONE_CORE_CODEGEN_BURN_BLOCK_WRITER_H_
#define LOADSTONE_CORE_CODEGEN_BURN_BLOCK_WRITER_H_

#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/program.h"

namespace loadstone::burn {

using NameSet = absl::flat_hash_set<std::string>;

// Visits each name in `code` that follows no "." or "::".
void ForEachBareName(absl::string_view code,
                     absl::FunctionRef<void(absl::string_view)> visit);
// The same for a statement's code and its blocks.
void ForEachName(const Statement& statement,
                 absl::FunctionRef<void(absl::string_view)> visit);

// Drops the statements whose values nothing reads, as when an emitter took an
// input's extents from its type.
void RemoveUnread(Block& block);

// The source of `forward`, ready for LayOut(). Tensors are cloned at every use
// but the last, and what is never read is named with a leading "_". Fields
// that are not in `own_fields` must be among the parameters.
std::string WriteForward(const Program& program, const Function& forward,
                         const NameSet& own_fields);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_BLOCK_WRITER_H_
