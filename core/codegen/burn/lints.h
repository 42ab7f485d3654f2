#ifndef LOADSTONE_CORE_CODEGEN_BURN_LINTS_H_
#define LOADSTONE_CORE_CODEGEN_BURN_LINTS_H_

#include <string>

#include "absl/strings/string_view.h"

namespace loadstone::burn {

// The `allow` attributes, a line each, for what clippy would object to in
// `function` though the model dictates it. Mostly there are none. `function`
// runs from its `fn` to its last brace, and has its signature on one line.
std::string LintAllowances(absl::string_view function);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_LINTS_H_
