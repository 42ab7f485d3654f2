#include "core/formats/pytorch/script_modules.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace loadstone::pytorch {

// torch prints a module as:
//
//   class Name(Module):
//     __parameters__ = ["weight", "bias", ]
//     __buffers__ = []
absl::Status ParseScriptModules(absl::string_view source,
                                absl::string_view package, pickle::Heap& heap,
                                ScriptModules& modules) {
  // For the memory of an entry in a table.
  constexpr uint64_t kEntryBytes = 128;
  ScriptModule* module = nullptr;
  for (absl::string_view line : absl::StrSplit(source, '\n')) {
    RETURN_IF_ERROR(heap.SpendOnBytes(line.size()));
    line = absl::StripTrailingAsciiWhitespace(line);
    if (absl::ConsumePrefix(&line, "class ")) {
      RETURN_IF_ERROR(heap.SpendOnBytes(kEntryBytes + package.size()));
      module = absl::ConsumeSuffix(&line, "(Module):")
                   ? &modules[absl::StrCat(package, ".", line)]
                   : nullptr;
    } else if (module != nullptr &&
               (absl::StartsWith(line, "  __parameters__ = [") ||
                absl::StartsWith(line, "  __buffers__ = ["))) {
      bool quoted = false;
      for (const absl::string_view piece : absl::StrSplit(line, '"')) {
        if (quoted) {
          RETURN_IF_ERROR(heap.SpendOnBytes(kEntryBytes));
          module->parameters_and_buffers.emplace(piece);
        }
        quoted = !quoted;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace loadstone::pytorch
