#ifndef LOADSTONE_CORE_VIEW_REGEX_CHARACTER_SET_H_
#define LOADSTONE_CORE_VIEW_REGEX_CHARACTER_SET_H_

#include "absl/status/statusor.h"
#include "core/view/regex/scanner.h"
#include "unicode/uniset.h"

namespace loadstone::regex {

// Reads a part of a pattern that matches one character: a literal, a dot, an
// escape other than an assertion, or a bracketed class. Returns the characters
// that it matches under the scanner's flags.
absl::StatusOr<icu::UnicodeSet> ReadCharacterSet(Scanner& scanner);

// What \w matches.
const icu::UnicodeSet& WordCharacters(bool unicode);

}  // namespace loadstone::regex

#endif  // LOADSTONE_CORE_VIEW_REGEX_CHARACTER_SET_H_
