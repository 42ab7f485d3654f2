#include "core/view/regex/scanner.h"

#include "absl/strings/match.h"
#include "unicode/uchar.h"
#include "unicode/utf8.h"

namespace loadstone::regex {

int Scanner::Take() {
  if (done()) return kEnd;
  UChar32 character = 0;
  U8_NEXT_UNSAFE(text_.data(), position_, character);
  return character;
}

bool Scanner::Accept(absl::string_view literal) {
  if (!absl::StartsWith(text_.substr(position_), literal)) return false;
  position_ += literal.size();
  return true;
}

void Scanner::SkipIgnored() {
  while (flags_.verbose && !done()) {
    if (Accept("#")) {
      while (!done() && Take() != '\n') {
      }
    } else if (u_isUWhiteSpace(Peek())) {
      Take();
    } else {
      break;
    }
  }
}

}  // namespace loadstone::regex
