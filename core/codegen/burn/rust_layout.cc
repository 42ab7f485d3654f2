#include "core/codegen/burn/rust_layout.h"

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/status.h"
#include "core/codegen/burn/layout/printer.h"
#include "core/codegen/burn/layout/progress.h"
#include "core/codegen/burn/layout/syntax.h"

namespace loadstone::burn {

absl::StatusOr<std::string> LayOut(absl::string_view source,
                                   const Context& context) {
  layout::Progress progress(context);
  const std::vector<layout::Node> statements = layout::Parse(source, progress);
  std::string text = layout::Printer(progress).Statements(statements, 0) + "\n";
  RETURN_IF_ERROR(progress.status());
  return text;
}

}  // namespace loadstone::burn
