#ifndef LOADSTONE_CORE_VIEW_REGEX_PATTERN_H_
#define LOADSTONE_CORE_VIEW_REGEX_PATTERN_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/limits.h"

namespace loadstone::regex {

// A regular expression that means what it does to Rust's regex crate, so that
// rules written for Burn carry over. RE2 does the matching. Not thread-safe.
//
// Texts are valid UTF-8. The program for text beyond ASCII is compiled when it
// is first needed, so matching too can fail with INVALID_PATTERN.
class Pattern {
 public:
  // The whole match and then each group's text, empty if it took no part.
  using Groups = absl::Span<const absl::string_view>;

  // INVALID_PATTERN says how to fix it.
  static absl::StatusOr<Pattern> Compile(absl::string_view source,
                                         const Limits& limits);
  Pattern(Pattern&&) noexcept;
  Pattern& operator=(Pattern&&) noexcept;
  ~Pattern();

  const std::string& source() const { return source_; }
  // Not counting the whole match.
  int group_count() const;
  std::optional<int> GroupNumber(absl::string_view name) const;

  // Whether it matches anywhere in `text`.
  absl::StatusOr<bool> Matches(absl::string_view text);

  // Visits the matches that do not overlap, from left to right, giving groups
  // up to `last_group`. Stops at the visitor's first error.
  absl::Status ForEachMatch(absl::string_view text, int last_group,
                            absl::FunctionRef<absl::Status(Groups)> visit);

 private:
  class Program;

  explicit Pattern(absl::string_view source);
  absl::StatusOr<const Program*> ProgramFor(absl::string_view text);

  std::string source_;
  std::unique_ptr<const Program> ascii_program_;
  std::unique_ptr<const Program> unicode_program_;
};

}  // namespace loadstone::regex

#endif  // LOADSTONE_CORE_VIEW_REGEX_PATTERN_H_
