#ifndef LOADSTONE_CORE_VIEW_REGEX_SCANNER_H_
#define LOADSTONE_CORE_VIEW_REGEX_SCANNER_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/base/status.h"

namespace loadstone::regex {

// The settings that (?imsUuRx) changes.
struct Flags {
  bool ignore_case = false;
  bool multi_line = false;
  bool dot_matches_newline = false;
  bool swap_greed = false;
  bool unicode = true;
  bool crlf = false;
  bool verbose = false;
};

// Reads valid UTF-8 by characters. Copy one to look ahead.
class Scanner {
 public:
  // What Peek() and Take() give once done().
  static constexpr int kEnd = -1;

  explicit Scanner(absl::string_view text) : text_(text) {}

  bool done() const { return position_ == text_.size(); }
  // In bytes.
  size_t position() const { return position_; }
  absl::string_view TextSince(size_t start) const {
    return text_.substr(start, position_ - start);
  }

  int Peek() const { return Scanner(*this).Take(); }
  int Take();
  // Takes `literal` if it comes next.
  bool Accept(absl::string_view literal);
  // Skips white space and comments, if the flags say that they mean nothing.
  void SkipIgnored();

  // Those in force at this position.
  Flags& flags() { return flags_; }

 private:
  absl::string_view text_;
  size_t position_ = 0;
  Flags flags_;
};

// Of groups, as in Rust. It also guards the stack.
inline constexpr int kMaxNesting = 250;

template <typename... Parts>
absl::Status SyntaxError(const Parts&... parts) {
  return Error(reason::kInvalidPattern, parts...);
}

}  // namespace loadstone::regex

#endif  // LOADSTONE_CORE_VIEW_REGEX_SCANNER_H_
