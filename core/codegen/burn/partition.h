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

// Takes the statements of `program` and gives Model, then its parts. A long
// function compiles badly, so it is cut where the fewest values are live, and
// Model calls the parts in turn. Model keeps the fields that parts share and
// lends them. Fields that no statement reads are in no module.
std::vector<Module> Partition(Program& program);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_PARTITION_H_
