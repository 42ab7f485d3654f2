#ifndef LOADSTONE_CORE_CODEGEN_BURN_PARTITION_H_
#define LOADSTONE_CORE_CODEGEN_BURN_PARTITION_H_

#include <cstddef>
#include <string>
#include <vector>

#include "core/codegen/burn/program.h"

namespace loadstone::burn {

// Returns the index at which each part of `body` ends; empty if no cut is
// needed. The first `start` statements are in no part.
std::vector<size_t> ChooseCuts(const Block& body, size_t start);

// Takes the statements of `program`, and returns Model and then its parts.
//
// rustc is slow on long functions, so a long `forward` is cut into parts, at
// places where the fewest variables are live (written before and read after).
// Each part is a module whose `forward` takes the variables that it reads and
// returns those that are read later. Model calls the parts in order:
//
//   let (a, b) = self.part1.forward(x, &self.shared);
//   self.part2.forward(a, b, &self.shared)
//
// A field belongs to the one part that reads it. Model keeps those that several
// parts read, and passes them by reference. A field that no statement reads is
// in no module.
std::vector<Module> Partition(Program& program);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_PARTITION_H_
