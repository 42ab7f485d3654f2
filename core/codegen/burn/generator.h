#ifndef LOADSTONE_CORE_CODEGEN_BURN_GENERATOR_H_
#define LOADSTONE_CORE_CODEGEN_BURN_GENERATOR_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/codegen/burn/target.h"
#include "core/graph/passes/normalize.h"
#include "core/tensor/data_type.h"
#include "core/tensor/output_file.h"

namespace loadstone::burn {

struct CrateOptions {
  // Empty means "model".
  std::string crate_name;
  // F16, BF16, F32 or F64: how float weights are stored. Unspecified keeps the
  // type of each. The crate computes in the model's own types either way.
  DataType precision = DATA_TYPE_UNSPECIFIED;
  // Whether a node that cannot be translated calls a function of the user's.
  bool custom_operators = false;
  Target target = Target::kBurn021;
};

// Something in the graph that cannot be honoured. All text is printable UTF-8
// of a few hundred bytes at most.
struct Refusal {
  // The node's name in the IR, or that of a graph input or output.
  std::string node;
  // Its name in the file; may be empty.
  std::string original_name;
  // Such as "Resize" or "com.microsoft.Gelu"; empty for an input or output.
  std::string op_type;
  std::string reason;
};

// Either `files` or `refusals` is empty.
struct Crate {
  // Cargo.toml, src/*.rs and model.bpk.
  std::vector<OutputFile> files;
  // In graph order.
  std::vector<Refusal> refusals;
  // What the crate's user must know or do.
  std::vector<std::string> warnings;
};

// `options` with the passes that crates for `target` are made with.
v1::GraphOptions GraphOptionsFor(Target target, v1::GraphOptions options);

// Writes a Rust crate for Burn: the same bytes for the same arguments.
// `normalized` is best made with GraphOptionsFor().
//
// INVALID_REQUEST: `options` has a name or a precision that cannot be used.
// EXPORT_UNSUPPORTED: the weights pass a limit of Burnpack.
absl::StatusOr<Crate> GenerateCrate(const graph::NormalizedModel& normalized,
                                    const CrateOptions& options,
                                    const Context& context);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_GENERATOR_H_
