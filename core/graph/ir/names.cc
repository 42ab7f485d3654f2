#include "core/graph/ir/names.h"

#include "absl/strings/str_cat.h"
#include "core/base/text.h"

namespace loadstone::graph {

std::string UniqueNames::Claim(const std::string& wanted) {
  std::string name = wanted;
  while (!taken_.try_emplace(name, 1).second) {
    name = absl::StrCat(wanted, "_", ++taken_[wanted]);
  }
  return name;
}

std::string AsUtf8(absl::string_view text) {
  return IsValidUtf8(text) ? std::string(text) : Printable(text);
}

}  // namespace loadstone::graph
