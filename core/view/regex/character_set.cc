#include "core/view/regex/character_set.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "unicode/uchar.h"
#include "unicode/unistr.h"

namespace loadstone::regex {
namespace {

using icu::UnicodeSet;

constexpr int kLastAscii = 0x7F;

// One character, which can end a range, or a class such as \d, which cannot.
struct Item {
  UnicodeSet set;
  std::optional<int> character;
};

Item Literal(int character) {
  return {UnicodeSet(character, character), character};
}

// `pattern` is ours, in ICU's syntax.
UnicodeSet BuiltInSet(absl::string_view pattern) {
  UErrorCode error = U_ZERO_ERROR;
  return {icu::UnicodeString::fromUTF8(std::string(pattern)), error};
}

// Adds the other cases of each member. ICU's closeOver() would use full case
// folding, where Rust uses the simple kind.
void AddOtherCases(UnicodeSet& set, const Flags& flags) {
  if (!flags.ignore_case) return;
  static const auto& folds = *[] {
    auto* pairs = new std::vector<std::pair<int, int>>;
    const UnicodeSet cased = BuiltInSet("[:Changes_When_Casemapped:]");
    for (int i = 0; i < cased.size(); ++i) {
      const int character = cased.charAt(i);
      const int folded = u_foldCase(character, U_FOLD_CASE_DEFAULT);
      if (folded != character) pairs->emplace_back(character, folded);
    }
    return pairs;
  }();
  for (const auto& [character, folded] : folds) {
    if (!flags.unicode && character > kLastAscii) break;
    if (set.contains(character)) set.add(folded);
  }
  for (const auto& [character, folded] : folds) {
    if (!flags.unicode && character > kLastAscii) break;
    if (set.contains(folded)) set.add(character);
  }
}

absl::Status CheckWholeCharacters(const UnicodeSet& set, const Flags& flags) {
  if (flags.unicode || set.containsNone(kLastAscii + 1, UCHAR_MAX_VALUE)) {
    return absl::OkStatus();
  }
  return SyntaxError(
      "under (?-u), a dot or a class that goes beyond ASCII could match part "
      "of a character; remove the flag");
}

// The last things done to a class: case folding comes before negation.
absl::StatusOr<UnicodeSet> FinishClass(UnicodeSet set, bool negated,
                                       const Flags& flags) {
  AddOtherCases(set, flags);
  if (negated) set.complement();
  RETURN_IF_ERROR(CheckWholeCharacters(set, flags));
  return set;
}

// Reads up to and including the next '}', and returns what came before it.
absl::StatusOr<std::string> ReadBraced(Scanner& scanner) {
  std::string text;
  for (scanner.SkipIgnored(); !scanner.Accept("}"); scanner.SkipIgnored()) {
    if (scanner.done()) return SyntaxError("an escape lacks its closing }");
    const size_t start = scanner.position();
    scanner.Take();
    absl::StrAppend(&text, scanner.TextSince(start));
  }
  return text;
}

// Reads an escape's argument: any text in braces, or `length` characters.
absl::StatusOr<std::string> ReadArgument(Scanner& scanner, int length) {
  scanner.SkipIgnored();
  if (scanner.Accept("{")) return ReadBraced(scanner);
  std::string text;
  for (int i = 0; i < length; ++i) {
    scanner.SkipIgnored();
    if (scanner.done()) return SyntaxError("it ends inside an escape");
    const size_t start = scanner.position();
    scanner.Take();
    absl::StrAppend(&text, scanner.TextSince(start));
  }
  return text;
}

absl::StatusOr<Item> ReadHexEscape(Scanner& scanner, int length) {
  scanner.SkipIgnored();
  const bool is_byte =
      length == 2 && scanner.Peek() != '{' && !scanner.flags().unicode;
  ASSIGN_OR_RETURN(const std::string digits, ReadArgument(scanner, length));
  uint32_t code = 0;
  if (digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos ||
      !absl::SimpleHexAtoi(digits, &code) || code > UCHAR_MAX_VALUE ||
      U_IS_SURROGATE(code) || (is_byte && code > kLastAscii)) {
    return SyntaxError(Quote(digits),
                       " is not a character's number; write it as in \\x{e9}");
  }
  return Literal(static_cast<int>(code));
}

// `value` alone may be a category, a script or a binary property.
std::optional<UnicodeSet> FindProperty(const std::string& name,
                                       const std::string& value) {
  // ICU knows more, such as characters' names, which take long to search.
  switch (name.empty() ? UCHAR_SCRIPT : u_getPropertyEnum(name.c_str())) {
    case UCHAR_GENERAL_CATEGORY:
    case UCHAR_SCRIPT:
    case UCHAR_SCRIPT_EXTENSIONS:
    case UCHAR_AGE:
    case UCHAR_GRAPHEME_CLUSTER_BREAK:
    case UCHAR_WORD_BREAK:
    case UCHAR_SENTENCE_BREAK:
      break;
    default:
      return std::nullopt;
  }
  UnicodeSet set;
  UErrorCode error = U_ZERO_ERROR;
  set.applyPropertyAlias(
      icu::UnicodeString::fromUTF8(name.empty() ? value : name),
      icu::UnicodeString::fromUTF8(name.empty() ? "" : value), error);
  if (U_FAILURE(error) || value.empty()) return std::nullopt;
  return set.removeAllStrings();
}

absl::StatusOr<UnicodeSet> ReadPropertyEscape(Scanner& scanner, bool negated) {
  ASSIGN_OR_RETURN(const std::string text, ReadArgument(scanner, 1));
  if (!scanner.flags().unicode) {
    return SyntaxError("\\p needs Unicode; remove (?-u)");
  }
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view name;
  absl::string_view value = lower;
  if (const size_t sign = value.find_first_of(":="); sign != value.npos) {
    name = value.substr(0, sign);
    value.remove_prefix(sign + 1);
    negated ^= absl::ConsumeSuffix(&name, "!");
  }
  absl::ConsumePrefix(&value, "is");
  std::optional<UnicodeSet> set =
      FindProperty(std::string(name), std::string(value));
  if (!set.has_value()) {
    return SyntaxError(Quote(text),
                       " is not a known Unicode class; write one such as \\pL "
                       "or \\p{Greek}, or \\PL for its opposite");
  }
  return FinishClass(*set, negated, scanner.flags());
}

// \d, \s, \w and their capitals.
absl::StatusOr<UnicodeSet> PerlClass(char letter, const Flags& flags) {
  UnicodeSet set;
  if (letter == 'd' || letter == 'D') {
    set = BuiltInSet(flags.unicode ? "[:Nd:]" : "[0-9]");
  } else if (letter == 's' || letter == 'S') {
    set = BuiltInSet(flags.unicode ? "[:White_Space:]" : R"([\t-\r\ ])");
  } else {
    set.addAll(WordCharacters(flags.unicode));
  }
  if (absl::ascii_isupper(letter)) set.complement();
  RETURN_IF_ERROR(CheckWholeCharacters(set, flags));
  return set;
}

absl::StatusOr<Item> ClassItem(absl::StatusOr<UnicodeSet> set) {
  RETURN_IF_ERROR(set.status());
  return Item{*std::move(set), std::nullopt};
}

// Reads a character or an escape.
absl::StatusOr<Item> ReadItem(Scanner& scanner) {
  const size_t start = scanner.position();
  if (!scanner.Accept("\\")) return Literal(scanner.Take());
  const int letter = scanner.Take();
  switch (letter) {
    case Scanner::kEnd:
      return SyntaxError(R"(it ends in a backslash; write \\ to match one)");
    case 'x':
      return ReadHexEscape(scanner, 2);
    case 'u':
      return ReadHexEscape(scanner, 4);
    case 'U':
      return ReadHexEscape(scanner, 8);
    case 'p':
    case 'P':
      return ClassItem(ReadPropertyEscape(scanner, letter == 'P'));
    case 'd':
    case 'D':
    case 's':
    case 'S':
    case 'w':
    case 'W':
      return ClassItem(PerlClass(static_cast<char>(letter), scanner.flags()));
    case 'Q':
      return SyntaxError(
          R"(\Q is not supported; put a backslash before each special character)");
    case 'Z':
      return SyntaxError(R"(\Z is not supported; write \z or $)");
    default:
      break;
  }
  if (letter <= kLastAscii) {
    const auto ascii = static_cast<char>(letter);
    if (const size_t i = absl::string_view("afnrtv").find(ascii);
        i != absl::string_view::npos) {
      return Literal("\a\f\n\r\t\v"[i]);
    }
    if (absl::ascii_isdigit(ascii)) {
      return SyntaxError(
          "back-references and octal escapes are not supported; repeat the "
          "group's text, or write a character as in \\x{61}");
    }
    if (!absl::ascii_isalpha(ascii) && ascii != '<' && ascii != '>') {
      return Literal(letter);
    }
  }
  return SyntaxError("the escape ", Quote(scanner.TextSince(start)),
                     " has no meaning here; remove the backslash");
}

// Reads an item of a class, or a range between two.
absl::StatusOr<UnicodeSet> ReadRange(Scanner& scanner) {
  const size_t start = scanner.position();
  ASSIGN_OR_RETURN(const Item first, ReadItem(scanner));
  scanner.SkipIgnored();
  Scanner ahead = scanner;
  if (!ahead.Accept("-")) return first.set;
  ahead.SkipIgnored();
  if (ahead.done() || ahead.Peek() == ']' || ahead.Peek() == '-') {
    return first.set;
  }
  scanner = ahead;
  ASSIGN_OR_RETURN(const Item last, ReadItem(scanner));
  if (!first.character || !last.character ||
      *first.character > *last.character) {
    return SyntaxError(Quote(scanner.TextSince(start)),
                       " is not a rising range of characters; write \\- to "
                       "match a hyphen");
  }
  return UnicodeSet(*first.character, *last.character);
}

// Reads a class such as [:alpha:], if one comes next.
std::optional<absl::StatusOr<UnicodeSet>> ReadPosixClass(Scanner& scanner) {
  static constexpr std::pair<absl::string_view, absl::string_view> kClasses[] =
      {{"alnum:]", "[0-9A-Za-z]"},
       {"alpha:]", "[A-Za-z]"},
       {"ascii:]", R"([\x00-\x7F])"},
       {"blank:]", R"([\t\ ])"},
       {"cntrl:]", R"([\x00-\x1F\x7F])"},
       {"digit:]", "[0-9]"},
       {"graph:]", R"([\x21-\x7E])"},
       {"lower:]", "[a-z]"},
       {"print:]", R"([\x20-\x7E])"},
       {"punct:]", R"([[\x21-\x7E]-[0-9A-Za-z]])"},
       {"space:]", R"([\t-\r\ ])"},
       {"upper:]", "[A-Z]"},
       {"word:]", "[0-9A-Za-z_]"},
       {"xdigit:]", "[0-9A-Fa-f]"}};
  Scanner ahead = scanner;
  if (!ahead.Accept("[:")) return std::nullopt;
  const bool negated = ahead.Accept("^");
  for (const auto& [ending, members] : kClasses) {
    if (ahead.Accept(ending)) {
      scanner = ahead;
      return FinishClass(BuiltInSet(members), negated, scanner.flags());
    }
  }
  return std::nullopt;
}

// Other engines read Rust's set operators and nested classes as plain
// characters, so a rule with them means two things.
absl::Status RefuseSetSyntax(Scanner ahead) {
  for (const absl::string_view sign : {"&&", "--", "~~", "["}) {
    if (!ahead.Accept(sign)) continue;
    return SyntaxError(
        sign,
        " within a class is a set operation in Rust and plain text in RE2; "
        "list the characters in one class, as in [ac-z], or write \\",
        sign.substr(0, 1), " to match one");
  }
  return absl::OkStatus();
}

// Reads from '[' to its ']'.
absl::StatusOr<UnicodeSet> ReadBracketed(Scanner& scanner) {
  scanner.Take();
  scanner.SkipIgnored();
  const bool negated = scanner.Accept("^");
  UnicodeSet listed;
  for (scanner.SkipIgnored(); scanner.Accept("-"); scanner.SkipIgnored()) {
    listed.add('-');
  }
  if (listed.isEmpty() && scanner.Accept("]")) listed.add(']');
  scanner.SkipIgnored();

  for (; !scanner.Accept("]"); scanner.SkipIgnored()) {
    if (scanner.done()) {
      return SyntaxError("a class lacks its closing ]; write \\[ to match a [");
    }
    std::optional<absl::StatusOr<UnicodeSet>> members = ReadPosixClass(scanner);
    if (!members.has_value()) {
      RETURN_IF_ERROR(RefuseSetSyntax(scanner));
      members = ReadRange(scanner);
    }
    RETURN_IF_ERROR(members->status());
    RETURN_IF_ERROR(CheckWholeCharacters(**members, scanner.flags()));
    listed.addAll(**members);
  }
  return FinishClass(listed, negated, scanner.flags());
}

}  // namespace

absl::StatusOr<UnicodeSet> ReadCharacterSet(Scanner& scanner) {
  const Flags& flags = scanner.flags();
  if (scanner.Peek() == '[') return ReadBracketed(scanner);
  if (scanner.Accept(".")) {
    UnicodeSet any(0, UCHAR_MAX_VALUE);
    if (!flags.dot_matches_newline) any.remove('\n');
    if (!flags.dot_matches_newline && flags.crlf) any.remove('\r');
    RETURN_IF_ERROR(CheckWholeCharacters(any, flags));
    return any;
  }
  ASSIGN_OR_RETURN(Item item, ReadItem(scanner));
  if (item.character.has_value()) AddOtherCases(item.set, flags);
  return item.set;
}

const UnicodeSet& WordCharacters(bool unicode) {
  if (!unicode) {
    static const auto* ascii = new UnicodeSet(BuiltInSet("[0-9A-Za-z_]"));
    return *ascii;
  }
  static const auto* all = new UnicodeSet(
      BuiltInSet("[[:Alphabetic:][:M:][:Nd:][:Pc:][:Join_Control:]]"));
  return *all;
}

}  // namespace loadstone::regex
