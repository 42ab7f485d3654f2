#ifndef LOADSTONE_CORE_CODEGEN_BURN_CRATE_WRITER_H_
#define LOADSTONE_CORE_CODEGEN_BURN_CRATE_WRITER_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/codegen/burn/program.h"
#include "core/codegen/burn/target.h"
#include "core/tensor/output_file.h"

namespace loadstone::burn {

inline constexpr char kWeightsPath[] = "model.bpk";

// Cargo.toml and the files of src/. Loading casts the weights to `float_types`,
// unless that is empty. Modules name each other by relative paths, so the
// source also works as a module of another crate.
absl::StatusOr<std::vector<OutputFile>> WriteSources(
    absl::string_view crate_name, Target target, const Program& program,
    absl::Span<const Module> modules,
    const std::map<std::string, DataType>& float_types, const Context& context);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_CRATE_WRITER_H_
