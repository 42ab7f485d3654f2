#ifndef LOADSTONE_CORE_CODEGEN_BURN_RUST_LAYOUT_H_
#define LOADSTONE_CORE_CODEGEN_BURN_RUST_LAYOUT_H_

#include <string>

#include "absl/strings/string_view.h"

namespace loadstone::burn {

// Indents `source`, which has one statement, item head or closing brace to a
// line, and breaks its long lines much as rustfmt would. Comments stand on
// lines of their own and are left whole; strings hold no punctuation but ".".
std::string LayOut(absl::string_view source);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_RUST_LAYOUT_H_
