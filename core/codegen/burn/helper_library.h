#ifndef LOADSTONE_CORE_CODEGEN_BURN_HELPER_LIBRARY_H_
#define LOADSTONE_CORE_CODEGEN_BURN_HELPER_LIBRARY_H_

#include <cstddef>
#include <set>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/target.h"

namespace loadstone::burn {

// Chooses the items of helpers/*.rs that go into a crate's src/ops.rs. Those
// files are compiled into the server as text, and a crate gets only the items
// that it needs, so that it has no dead code.
//
// Needs are found by name: "ops::pick(x)" in generated code needs `pick`, and
// any bare name in an item's text needs the item of that name. So in those
// files each item must start with a doc comment after an empty line, and no
// local variable may have an item's name.
//
// Items are respelled for the target; see respell.h. For Burn 0.22 those of
// helpers/burn_0_22 are added as they stand, and replace any of the same name.
class HelperSet {
 public:
  explicit HelperSet(Target target) : target_(target) {}

  // Adds the items that `code` uses, directly or through other items.
  void AddUsedBy(absl::string_view code);

  bool empty() const { return used_.empty(); }
  // The items, in the library's order.
  std::string Source() const;

 private:
  void Add(absl::string_view name);

  Target target_;
  std::set<size_t> used_;
};

// Which file of the crate it is, which decides its path to `ops`.
enum class FileRole { kRoot, kPart, kHelpers };

// The `use` lines for just the names in `code`, which is spelled for `target`.
// `own_types` gives the file of each type that the crate's other files declare,
// which is empty for the root.
std::string Imports(
    absl::string_view code, Target target, FileRole role,
    const absl::flat_hash_map<std::string, std::string>& own_types = {});

// Whether Imports() may bring in `name` for Burn 0.22.
bool IsImportable(absl::string_view name);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_HELPER_LIBRARY_H_
