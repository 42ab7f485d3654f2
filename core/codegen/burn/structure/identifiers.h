#ifndef LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_IDENTIFIERS_H_
#define LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_IDENTIFIERS_H_

// Rust names from the model's own, which are untrusted.

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/program.h"

namespace loadstone::burn {

// The ASCII letters and digits of `text` as lower-case words, joined by "_":
// "attn.LayerNorm" gives "attn_layer_norm". A long result loses its start. It
// may be empty, or start with a digit.
std::string SnakeCase(absl::string_view text);
// "self_attn" gives "SelfAttn".
std::string CamelCase(absl::string_view snake_case);

// A name for a field or a variable. `kind`, such as "input", stands before a
// text that starts with no letter.
std::string Identifier(absl::string_view text, absl::string_view kind);

// Keeps identifiers apart.
class NameTable {
 public:
  // `identifier` if that is free, and otherwise that with a number.
  std::string Claim(absl::string_view identifier);
  void Reserve(absl::string_view name) { taken_.emplace(name); }
  void Release(absl::string_view name) { taken_.erase(name); }

 private:
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<std::string, int> last_numbers_;
};

// Keeps a crate's types apart, and from those of Rust and Burn. The SnakeCase()
// of each is distinct too, and can name a file.
class TypeNames {
 public:
  // `name`, else `qualifier` and `name`, else that with a number. Both are
  // identifiers.
  std::string Claim(absl::string_view name, absl::string_view qualifier);

 private:
  bool TryClaim(const std::string& type);

  absl::flat_hash_set<std::string> files_;
  int last_number_ = 1;
};

// By the unique name that a thing has in a Program, its name in the source.
using Spellings = absl::flat_hash_map<std::string, std::string>;

// `code` with each name of `spellings` replaced, also after the "_" of an
// unread variable and as the label in `ops::expect_dims("a", a.dims(), ..)`.
// "a: a" in a struct becomes "a".
std::string Rename(absl::string_view code, const Spellings& spellings);

// The same for all that `statement` binds and reads.
void Rename(Statement& statement, const Spellings& spellings);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_IDENTIFIERS_H_
