#ifndef LOADSTONE_CORE_VIEW_REGEX_REPLACEMENT_H_
#define LOADSTONE_CORE_VIEW_REGEX_REPLACEMENT_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/view/regex/pattern.h"

namespace loadstone::regex {

// Text with references to a pattern's groups, read as Rust's regex crate reads
// it, except that a reference to no group is an error and not an empty string.
class Replacement {
 public:
  // INVALID_PATTERN says how to fix it.
  static absl::StatusOr<Replacement> Compile(absl::string_view source,
                                             const Pattern& pattern,
                                             const Limits& limits);

  // `name` with every match replaced, or nothing if there is none. `pattern` is
  // the one that this was compiled for. The result is held to max-name-bytes.
  absl::StatusOr<std::optional<std::string>> Apply(
      Pattern& pattern, absl::string_view name, const Context& context) const;

 private:
  // Literal text, and then a group's.
  struct Piece {
    std::string text;
    std::optional<int> group;
  };

  std::vector<Piece> pieces_;
  int last_group_ = 0;
};

}  // namespace loadstone::regex

#endif  // LOADSTONE_CORE_VIEW_REGEX_REPLACEMENT_H_
