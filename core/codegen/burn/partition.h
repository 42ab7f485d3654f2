#ifndef LOADSTONE_CORE_CODEGEN_BURN_PARTITION_H_
#define LOADSTONE_CORE_CODEGEN_BURN_PARTITION_H_

#include <cstddef>
#include <string>
#include <vector>

#include "core/codegen/burn/program.h"

namespace loadstone::burn {

// A struct that derives Module.
struct Module {
  // The field of Model that holds it, such as "part1"; empty for Model.
  std::string name;
  // Indices into Program::fields, ascending.
  std::vector<size_t> fields;
  Function forward;
};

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
