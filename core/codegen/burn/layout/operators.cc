// Operators, indices and assignments.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/layout/printer.h"
#include "core/codegen/burn/layout/room.h"
#include "core/codegen/burn/layout/syntax.h"

namespace loadstone::burn::layout {

namespace {

// An `if` of more text than this is not tried on the next line. It would be no
// shorter there, and nested ones are too long to remember, so each level would
// double the work.
constexpr Columns kMaxRetriedIfBytes = 32 << 10;

}  // namespace

Text Printer::Binary(const Node& node, Room room) {
  const std::string infix = absl::StrCat(" ", node.text, " ");
  const Room continued = room.Continued();
  std::vector<Text> operands = {Print(node.children[0], room)};
  for (const Node& operand : Nodes(node.children).subspan(1)) {
    operands.push_back(Print(operand, continued.After(Width(infix) - 1)));
  }

  const Text start =
      Cat(Join({operands.data(), operands.size() - 1}, infix), infix);
  if (IsOneLine(start)) {
    const Text last = Print(node.children.back(), room.After(Width(*start)));
    const bool may_join =
        IsOneLine(last) ||
        (last && (last->front() == '{' ||
                  (last->front() != '(' && Width(*start) <= kTab)));
    if (Text line = IfFits(Cat(start, last), room); line && may_join) {
      return line;
    }
  }

  if (!operands[0]) return {};
  std::string text = *operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    // The next operand joins a line that would be left nearly empty.
    const absl::string_view line = LastLine(text);
    const Columns end =
        Width(line) + (line.size() == text.size() ? room.start() : 0);
    Text more;
    if (end <= continued.indent) {
      const Columns used = Width(absl::StripAsciiWhitespace(line));
      more =
          Cat(infix, Print(node.children[i], room.After(used + Width(infix))));
    }
    if (!more) {
      more = Cat(NewLine(continued.indent), node.text, " ", operands[i]);
    }
    if (!more) return {};
    text += *more;
  }
  return text;
}

Text Printer::Pair(const Node& node, absl::string_view infix, Room room) {
  const Node& second = node.children[1];
  const bool is_repeat = node.kind == kRepeat;
  const Text left =
      Cat(is_repeat ? "[" : "",
          Print(node.children[0],
                room.ToLineEnd().Before(is_repeat ? Width("[;") : 0)));
  if (!left) return {};
  const Room rest = room.After(Width(LastLine(*left)) + Width(infix));
  const Text right = Print(second, rest);
  if (left->empty()) return Cat(infix, right);
  if (right && Width(FirstLine(*right)) <= rest.width &&
      (IsOneLine(right) || Width(*left) <= kTab ||
       absl::EndsWith(FirstLine(*right), "{"))) {
    return Cat(left, infix, right);
  }
  const Room next = room.Continued();
  if (is_repeat) {
    return Cat(left, ";", NewLine(next.indent), Print(second, next));
  }
  infix = absl::StripLeadingAsciiWhitespace(infix);
  return Cat(left, NewLine(next.indent), infix,
             Print(second, next.After(Width(infix))));
}

Text Printer::Index(const Node& node, Room room) {
  const Text operand = Print(node.children[0], room);
  if (!operand) return {};
  const Room line =
      IsOneLine(operand)
          ? room
          : Room{room.indent, 0, kMaxWidth}.Before(room.reserved());
  const Text same = Print(node.children[1],
                          line.After(Width(LastLine(*operand)) + 1).Before(1));
  if (!IsOneLine(same)) {
    const Room next_line = room.Continued().After(1).Before(1);
    const Text next = Print(node.children[1], next_line);
    if (IsOneLine(next) || !same) {
      return Cat(operand, NewLine(next_line.indent), "[", next, "]");
    }
  }
  return Cat(operand, "[", same, "]");
}

Text Printer::Let(const Node& node, Room room) {
  const Node& bound = node.children[0];
  const bool is_typed = bound.kind == kTyped;
  Text left = Cat(node.text, Print(is_typed ? bound.children[0] : bound,
                                   room.After(Width(node.text))));
  if (left && is_typed) {
    const Room rest = room.After(Width(LastLine(*left)) + 2).Before(1);
    left = Cat(left, ": ", Print(bound.children[1], rest));
  }
  if (node.children.size() == 1) return left;
  return Assignment(Cat(left, " ="), node.children[1], room);
}

Text Printer::Assignment(const Text& left, const Node& value, Room room) {
  if (!left) return {};
  Room rest = room.After(Width(LastLine(*left)) + 1 -
                         (IsOneLine(left) ? 0 : room.indent));
  rest.width = std::max<Columns>(rest.width, 0);
  const Text same = Print(value, rest);
  const bool stays =
      value.kind == kIf && same && Width(*same) > kMaxRetriedIfBytes;
  if (!stays && !IsOneLineWithin(same, rest.width)) {
    const Room next_line = rest.Continued();
    const Text next = Print(value, next_line);
    if (!same || (IfFits(next, next_line) && PrefersNextLine(*same, *next))) {
      return Cat(left, NewLine(next_line.indent), next);
    }
  }
  return Cat(left, " ", same);
}

bool PrefersNextLine(const std::string& same_line,
                     const std::string& next_line) {
  const int64_t lines = LineCount(next_line);
  if (lines == 1 || LineCount(same_line) > lines + 1) return true;
  const char end = FirstLine(same_line).back();
  return absl::StrContains("([{", end) && FirstLine(next_line).back() != end;
}

}  // namespace loadstone::burn::layout
