#ifndef LOADSTONE_CORE_CODEGEN_BURN_BLOCK_WRITER_H_
#define LOADSTONE_CORE_CODEGEN_BURN_BLOCK_WRITER_H_

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/program.h"

namespace loadstone::burn {

using NameSet = absl::flat_hash_set<std::string>;

// Visits each name in `code` that could be a variable: one that follows no "."
// or "::". In "a.add(ops::f(b))" those are a, ops and b.
void ForEachBareName(absl::string_view code,
                     absl::FunctionRef<void(absl::string_view)> visit);
// The same for a statement's code and its blocks.
void ForEachName(const Statement& statement,
                 absl::FunctionRef<void(absl::string_view)> visit);

// About the most memory that it takes to arrange or to write `block`. Checks
// between statements are not enough, as one may hold all of a model's code.
uint64_t WorkingBytes(const Block& block);
uint64_t WorkingBytes(const Statement& statement);

// Drops the statements whose values nothing reads, as when an emitter took an
// input's extents from its type.
void RemoveUnread(Block& block);

// Returns the source of `forward`, ready for LayOut(). Burn's operations
// consume their tensors, so a tensor is cloned at every use but its last. A
// variable that is never read gets a leading "_", and each of `own_fields` gets
// "self.". Any other field must be a parameter.
//
//   statements               result
//   a = x.relu()             let a = x.clone().relu();
//   (b, c) = split(a)        let (b, _c) = split(a);
//   ending: fc.forward(b+x)  self.fc.forward(b+x)
std::string WriteForward(const Program& program, const Function& forward,
                         const NameSet& own_fields);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_BLOCK_WRITER_H_
