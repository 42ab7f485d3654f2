#include "core/codegen/burn/rust_layout.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace loadstone::burn {

namespace {

constexpr size_t kColumns = 100;
constexpr size_t kIndent = 4;

// Where a line can be broken: the places in it that lie outside all brackets.
// In "let y = f(a, b).g(c);" those are " = ", the group "(a, b)" and the call
// ".g". The comma is inside brackets, and is found when that group is surveyed.
struct Outline {
  std::vector<size_t> commas;
  // The dots of method calls.
  std::vector<size_t> calls;
  // The brackets around the parameters of a signature, or else the longest
  // group; equal if there is none.
  size_t open = 0;
  size_t close = 0;
  size_t assignment = absl::string_view::npos;
};

bool IsMethodCall(absl::string_view after_dot) {
  const size_t end =
      after_dot.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789");
  return end != absl::string_view::npos && absl::ascii_isalpha(after_dot[0]) &&
         (after_dot[end] == '(' || after_dot[end] == ':');
}

Outline Survey(absl::string_view line) {
  const bool is_signature = absl::StartsWith(line, "pub fn ");
  Outline outline;
  int depth = 0;
  int angles = 0;
  bool in_closure_head = false;
  size_t open = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const char previous = i > 0 ? line[i - 1] : ' ';
    if (c == '(' || c == '[' || c == '{') {
      if (depth++ == 0) open = i;
    } else if (c == ')' || c == ']' || c == '}') {
      const bool is_preferred = is_signature
                                    ? outline.close == 0
                                    : i - open > outline.close - outline.open;
      if (depth == 1 && is_preferred) {
        outline.open = open;
        outline.close = i;
      }
      depth = std::max(depth - 1, 0);
    } else if (depth > 0) {
      continue;
    } else if (c == '<' && previous != ' ') {
      ++angles;
    } else if (c == '>' && angles > 0) {
      --angles;
    } else if (c == '|') {
      in_closure_head = !in_closure_head;
    } else if (c == ',' && angles == 0 && !in_closure_head) {
      outline.commas.push_back(i);
    } else if (c == '.' && i > 0 && previous != '.' &&
               IsMethodCall(line.substr(i + 1))) {
      outline.calls.push_back(i);
    } else if (line.substr(i, 3) == " = ") {
      outline.assignment = std::min(outline.assignment, i);
    }
  }
  return outline;
}

void Append(absl::string_view line, size_t indent, std::string& out) {
  absl::StrAppend(&out, std::string(line.empty() ? 0 : indent, ' '), line,
                  "\n");
}

void Wrap(absl::string_view line, size_t indent, std::string& out);

// Puts each item of the outline's group on a line of its own.
void WrapGroup(absl::string_view line, const Outline& outline, size_t indent,
               std::string& out) {
  const absl::string_view inside = absl::StripAsciiWhitespace(
      line.substr(outline.open + 1, outline.close - outline.open - 1));
  std::vector<size_t> ends = Survey(inside).commas;
  // A comma would make a tuple of a bracketed value, and spoil an index.
  const bool is_call = line[outline.open] == '(' && outline.open > 0 &&
                       absl::ascii_isalnum(line[outline.open - 1]);
  const absl::string_view comma = is_call || !ends.empty() ? "," : "";
  ends.push_back(inside.size());
  Append(line.substr(0, outline.open + 1), indent, out);
  size_t start = 0;
  for (const size_t end : ends) {
    const absl::string_view item =
        absl::StripAsciiWhitespace(inside.substr(start, end - start));
    Wrap(absl::StrCat(item, comma), indent + kIndent, out);
    start = end + 1;
  }
  Wrap(line.substr(outline.close), indent, out);
}

// Appends `line`, broken in the first of these ways that applies, and breaks
// the pieces likewise: after "=", if the value then fits; before each call of a
// method chain; between the items of the longest bracketed group.
void Wrap(absl::string_view line, size_t indent, std::string& out) {
  // A line that is short but deeply indented gains nothing by breaking.
  if (indent + line.size() <= kColumns || line.size() <= kColumns / 4) {
    return Append(line, indent, out);
  }
  const Outline outline = Survey(line);
  if (outline.assignment != absl::string_view::npos &&
      !absl::EndsWith(line, "{")) {
    const absl::string_view value = line.substr(outline.assignment + 3);
    if (indent + kIndent + value.size() <= kColumns) {
      Wrap(line.substr(0, outline.assignment + 2), indent, out);
      return Append(value, indent + kIndent, out);
    }
  }
  const bool opens_too_late = indent + outline.open >= kColumns;
  if (outline.calls.size() > (opens_too_late ? 0 : 1)) {
    Wrap(line.substr(0, outline.calls[0]), indent, out);
    for (size_t i = 0; i < outline.calls.size(); ++i) {
      const size_t end =
          i + 1 < outline.calls.size() ? outline.calls[i + 1] : line.size();
      Wrap(line.substr(outline.calls[i], end - outline.calls[i]),
           indent + kIndent, out);
    }
  } else if (outline.close > outline.open + 2) {
    WrapGroup(line, outline, indent, out);
  } else {
    Append(line, indent, out);
  }
}

}  // namespace

std::string LayOut(absl::string_view source) {
  absl::ConsumeSuffix(&source, "\n");
  std::string out;
  size_t indent = 0;
  for (const absl::string_view line : absl::StrSplit(source, '\n')) {
    if (absl::StartsWith(line, "//")) {
      Append(line, indent, out);
      continue;
    }
    if (absl::StartsWith(line, "}")) indent -= std::min(indent, kIndent);
    Wrap(line, indent, out);
    if (absl::EndsWith(line, "{")) indent += kIndent;
  }
  return out;
}

}  // namespace loadstone::burn
