#ifndef LOADSTONE_CORE_CODEGEN_BURN_RUST_LAYOUT_H_
#define LOADSTONE_CORE_CODEGEN_BURN_RUST_LAYOUT_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"

namespace loadstone::burn {

// Lays out `source`, which has one statement, item head or closing brace to a
// line, as rustfmt does by default for edition 2024. That sorts imports, and
// drops blank lines at the ends of blocks and of the file. Comments stand
// between statements or fields. A statement that is malformed, nested too
// deeply or outside the Rust that we generate (layout/syntax.h) is merely
// indented. Time and memory are linear in the length of `source`. It fails only
// as `context` does.
absl::StatusOr<std::string> LayOut(absl::string_view source,
                                   const Context& context);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_RUST_LAYOUT_H_
