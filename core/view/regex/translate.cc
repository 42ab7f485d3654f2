#include "core/view/regex/translate.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/regex/character_set.h"
#include "core/view/regex/scanner.h"
#include "unicode/uchar.h"

namespace loadstone::regex {
namespace {

// RE2 refuses a larger count in a repetition.
constexpr int kMaxRepeats = 1000;
// Bounds the text of a pattern's classes. RE2 would refuse far less, but only
// after the whole text had been made.
constexpr size_t kMaxSetBytes = 4 * kMiB;

constexpr std::pair<char, bool Flags::*> kFlagLetters[] = {
    {'i', &Flags::ignore_case},
    {'m', &Flags::multi_line},
    {'s', &Flags::dot_matches_newline},
    {'U', &Flags::swap_greed},
    {'u', &Flags::unicode},
    {'R', &Flags::crlf},
    {'x', &Flags::verbose}};

std::string ClassExpression(const icu::UnicodeSet& set) {
  std::string text = "[";
  for (int i = 0; i < set.getRangeCount(); ++i) {
    absl::StrAppendFormat(&text, R"(\x{%x}-\x{%x})", set.getRangeStart(i),
                          set.getRangeEnd(i));
  }
  // Adding a surrogate changes no match, since valid UTF-8 has none. It lets an
  // empty class be written. It also avoids a fault in RE2, which rewrites [Aa]
  // as
  // (?i:a) and then fails to match "A" with `a|[Aa]`.
  if (set.size() == 0 || set.size() == 2) text += R"(\x{d800})";
  return text + "]";
}

// Parses by recursive descent. Flags are resolved here, so RE2 sees none.
class Translator {
 public:
  Translator(absl::string_view pattern, Alphabet alphabet, bool framed)
      : scanner_(pattern), alphabet_(alphabet), framed_(framed) {}

  absl::StatusOr<Translation> Run() && {
    ASSIGN_OR_RETURN(result_.expression, ReadAlternatives(0));
    if (!scanner_.done()) {
      return SyntaxError("a ) closes no group; write \\) to match one");
    }
    return std::move(result_);
  }

 private:
  // Reads up to a closing parenthesis or the end.
  absl::StatusOr<std::string> ReadAlternatives(int depth) {
    std::string text;
    for (scanner_.SkipIgnored(); !scanner_.done() && scanner_.Peek() != ')';
         scanner_.SkipIgnored()) {
      if (scanner_.Accept("|")) {
        text += '|';
        continue;
      }
      ASSIGN_OR_RETURN(std::string term, ReadAtom(depth));
      // A change of flags gives no text, and cannot be repeated.
      for (int count = 0; !term.empty() && AtRepetition(); ++count) {
        if (count == kMaxNesting) return NestsTooDeeply();
        ASSIGN_OR_RETURN(const std::string repetition, ReadRepetition());
        term = absl::StrCat("(?:", term, ")", repetition);
      }
      text += term;
    }
    return text;
  }

  absl::StatusOr<std::string> ReadAtom(int depth) {
    if (AtRepetition()) {
      const std::string sign(1, static_cast<char>(scanner_.Peek()));
      return SyntaxError("a ", sign, " has nothing to repeat; write \\", sign,
                         " to match one",
                         sign == "*" ? ", or .* for any text" : "");
    }
    if (scanner_.Accept("(")) return ReadGroup(depth + 1);
    if (scanner_.Accept("^")) return Anchor(R"(\A)", "(?m:^)");
    if (scanner_.Accept("$")) return Anchor(R"(\z)", "(?m:$)");
    if (scanner_.Accept(R"(\A)")) return R"(\A)";
    if (scanner_.Accept(R"(\z)")) return R"(\z)";
    for (const absl::string_view edge :
         {R"(\<)", R"(\>)", R"(\b{s)", R"(\b{e)"}) {
      if (!scanner_.Accept(edge)) continue;
      return SyntaxError(
          R"(\<, \>, \b{start} and \b{end} are word edges in Rust and plain text in RE2; )"
          R"(write \b for an edge, or < and > without a backslash to match those)");
    }
    if (scanner_.Accept(R"(\b)")) return Boundary(R"(\b)");
    if (scanner_.Accept(R"(\B)")) return Boundary(R"(\B)");
    ASSIGN_OR_RETURN(icu::UnicodeSet set, ReadCharacterSet(scanner_));
    if (alphabet_ == Alphabet::kAscii) set.retain(0, 0x7F);
    const std::string text = ClassExpression(set);
    set_bytes_ += text.size();
    if (set_bytes_ > kMaxSetBytes) {
      return SyntaxError(
          "it has too many Unicode classes; write ASCII ones such as [0-9]");
    }
    return framed_ ? absl::StrCat(R"(\C)", text, R"(\C)") : text;
  }

  absl::StatusOr<std::string> Anchor(const char* of_text, const char* of_line) {
    if (!scanner_.flags().multi_line) return of_text;
    if (scanner_.flags().crlf) {
      return SyntaxError(
          R"(line anchors are not supported with the flag R; write \r?$)");
    }
    return of_line;
  }

  absl::StatusOr<std::string> Boundary(const char* assertion) {
    const bool unicode = scanner_.flags().unicode;
    if (result_.framing && result_.framing->unicode != unicode) {
      return SyntaxError(
          "Unicode and ASCII word boundaries cannot be mixed; put (?-u) on all "
          "or none");
    }
    result_.framing = Framing{.unicode = unicode};
    return assertion;
  }

  // Reads what follows an opening parenthesis.
  absl::StatusOr<std::string> ReadGroup(int depth) {
    if (depth > kMaxNesting) return NestsTooDeeply();
    const Flags outer = scanner_.flags();
    scanner_.SkipIgnored();
    for (const absl::string_view opening : {"?=", "?!", "?<=", "?<!"}) {
      if (scanner_.Accept(opening)) {
        return SyntaxError(
            "look-around is not supported; capture the neighbouring text and "
            "put it back with ${1}, or use a Select step's `exclude`");
      }
    }
    bool captures = true;
    if (scanner_.Accept("?P<") || scanner_.Accept("?<")) {
      RETURN_IF_ERROR(ReadGroupName());
    } else if (scanner_.Accept("?")) {
      RETURN_IF_ERROR(ReadFlags());
      // These flags last until the enclosing group ends.
      if (scanner_.Take() == ')') return "";
      captures = false;
    }
    if (captures) ++result_.group_count;
    ASSIGN_OR_RETURN(const std::string body, ReadAlternatives(depth));
    if (!scanner_.Accept(")")) {
      return SyntaxError("a group lacks its closing ); write \\( to match a (");
    }
    scanner_.flags() = outer;
    return absl::StrCat(captures ? "(" : "(?:", body, ")");
  }

  absl::Status ReadGroupName() {
    const size_t start = scanner_.position();
    for (bool first = true; first || scanner_.Peek() != '>'; first = false) {
      const int c = scanner_.Take();
      const bool is_letter = c == '_' || u_isUAlphabetic(c);
      const bool may_follow = c == '.' || c == '[' || c == ']' ||
                              (U_GET_GC_MASK(c) & U_GC_N_MASK) != 0;
      if (!is_letter && (first || !may_follow)) {
        return SyntaxError(
            "a group's name must start with a letter or _, go on with letters, "
            "digits or _.[], and end with >, as in (?<layer>\\d+)");
      }
    }
    const absl::string_view name = scanner_.TextSince(start);
    scanner_.Take();
    if (!result_.group_numbers.emplace(name, result_.group_count + 1).second) {
      return SyntaxError("two groups are named ", Quote(name), "; rename one");
    }
    return absl::OkStatus();
  }

  // Reads up to a colon or a closing parenthesis.
  absl::Status ReadFlags() {
    const auto malformed = [] {
      return SyntaxError(
          "(? must begin a group such as (?:a) or (?<name>a), or flags from "
          "imsUuRx, each at most once, as in (?i-s)");
    };
    std::string seen;
    while (scanner_.Peek() != ':' && scanner_.Peek() != ')') {
      const int letter = scanner_.Take();
      const auto* flag =
          std::find_if(std::begin(kFlagLetters), std::end(kFlagLetters),
                       [&](const auto& row) { return row.first == letter; });
      if (flag != std::end(kFlagLetters)) {
        scanner_.flags().*(flag->second) = !absl::StrContains(seen, '-');
      } else if (letter != '-') {
        return malformed();
      }
      if (absl::StrContains(seen, static_cast<char>(letter))) {
        return malformed();
      }
      seen += static_cast<char>(letter);
    }
    if (seen.empty() ? scanner_.Peek() == ')' : seen.back() == '-') {
      return malformed();
    }
    return absl::OkStatus();
  }

  bool AtRepetition() {
    scanner_.SkipIgnored();
    const int c = scanner_.Peek();
    return c == '*' || c == '+' || c == '?' || c == '{';
  }

  absl::StatusOr<std::string> ReadRepetition() {
    std::string text(1, static_cast<char>(scanner_.Take()));
    if (text == "{") {
      ASSIGN_OR_RETURN(text, ReadCounts());
      scanner_.SkipIgnored();
    }
    if (scanner_.Accept("?") != scanner_.flags().swap_greed) text += '?';
    return text;
  }

  // Reads what follows an opening brace.
  absl::StatusOr<std::string> ReadCounts() {
    const std::optional<int64_t> least = ReadCount();
    std::optional<int64_t> most = least;
    bool unbounded = false;
    if (scanner_.Accept(",")) {
      scanner_.SkipIgnored();
      unbounded = scanner_.Peek() == '}';
      if (!unbounded) most = ReadCount();
    }
    if (!least || !most || *least > *most || !scanner_.Accept("}")) {
      return SyntaxError(
          "a { must begin a count such as {2}, {2,} or {0,2}, with no space or "
          "leading zero; write \\{ to match one");
    }
    if (*most > kMaxRepeats) {
      return SyntaxError("a count is over ", kMaxRepeats, "; write + or *");
    }
    return unbounded ? absl::StrCat("{", *least, ",}")
                     : absl::StrCat("{", *least, ",", *most, "}");
  }

  // RE2 reads a count with a space or a leading zero as plain text.
  std::optional<int64_t> ReadCount() {
    std::string digits;
    scanner_.SkipIgnored();
    while (scanner_.Peek() >= '0' && scanner_.Peek() <= '9') {
      digits += static_cast<char>(scanner_.Take());
      scanner_.SkipIgnored();
    }
    if (digits.size() > 1 && digits[0] == '0') return std::nullopt;
    int64_t count = 0;
    if (!absl::SimpleAtoi(digits, &count)) return std::nullopt;
    return count;
  }

  static absl::Status NestsTooDeeply() {
    return SyntaxError("it nests more than ", kMaxNesting,
                       " deep; simplify it");
  }

  Scanner scanner_;
  const Alphabet alphabet_;
  const bool framed_;
  Translation result_;
  size_t set_bytes_ = 0;
};

}  // namespace

std::string Frame(absl::string_view text, const Framing& framing) {
  const icu::UnicodeSet& words = WordCharacters(framing.unicode);
  std::string framed;
  for (Scanner scanner(text); !scanner.done();) {
    const size_t start = scanner.position();
    const int character = scanner.Take();
    absl::string_view frame = "\n";
    if (words.contains(character)) {
      frame = "w";
    } else if (character != '\n') {
      frame = "-";
    }
    absl::StrAppend(&framed, frame, scanner.TextSince(start), frame);
  }
  return framed;
}

absl::StatusOr<Translation> Translate(absl::string_view pattern,
                                      Alphabet alphabet) {
  ASSIGN_OR_RETURN(Translation plain,
                   Translator(pattern, alphabet, /*framed=*/false).Run());
  if (!plain.framing.has_value()) return plain;
  return Translator(pattern, alphabet, /*framed=*/true).Run();
}

}  // namespace loadstone::regex
