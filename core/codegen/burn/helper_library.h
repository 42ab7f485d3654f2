#ifndef LOADSTONE_CORE_CODEGEN_BURN_HELPER_LIBRARY_H_
#define LOADSTONE_CORE_CODEGEN_BURN_HELPER_LIBRARY_H_

#include <cstddef>
#include <set>
#include <string>

#include "absl/strings/string_view.h"

namespace loadstone::burn {

// The functions of helpers/*.rs that generated code calls as `ops::name`. An
// item there starts with a doc comment after an empty line. No local variable
// may have the name of an item, or the item would be taken as needed.
class HelperSet {
 public:
  // Adds those that `code` uses, and those that they use in turn.
  void AddUsedBy(absl::string_view code);

  bool empty() const { return used_.empty(); }
  // The items, in the library's order.
  std::string Source() const;

 private:
  void Add(absl::string_view name);

  std::set<size_t> used_;
};

// Where a file of the crate stands.
enum class FileRole { kRoot, kPart, kHelpers };

// The `use` lines for just the names in `code`.
std::string Imports(absl::string_view code, FileRole role);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_HELPER_LIBRARY_H_
