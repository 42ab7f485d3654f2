#include "core/codegen/burn/rust_layout.h"

#include <string>

#include "absl/strings/string_view.h"
#include "core/codegen/burn/layout/printer.h"
#include "core/codegen/burn/layout/syntax.h"

namespace loadstone::burn {

std::string LayOut(absl::string_view source) {
  return layout::Printer().Statements(layout::Parse(source), 0) + "\n";
}

}  // namespace loadstone::burn
