// Blocks, branches, loops and closures.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/layout/printer.h"
#include "core/codegen/burn/layout/room.h"
#include "core/codegen/burn/layout/syntax.h"

namespace loadstone::burn::layout {

namespace {

constexpr Columns kOneLineIfWidth = 50;

}  // namespace

Text Printer::Block(const Node& node, Room room) {
  if (node.children.empty() && room.width >= 2) return "{}";
  if (IsSimpleBlock(node) && !node.is_statement) {
    Text line = Cat("{ ", Print(node.children[0], room), " }");
    if (IsOneLineWithin(line, room.width)) return line;
  }
  return Braced(node.children, room.indent);
}

Text Printer::OneLineIf(const Node& node, const Text& condition, Room room) {
  const Nodes parts = node.children;
  if (node.is_statement || parts.size() < 3 || !IsSimpleBlock(parts[1]) ||
      !IsSimpleBlock(parts[2])) {
    return {};
  }
  const Room line = {0, 0, std::min(room.width, kOneLineIfWidth)};
  const Node& yes = parts[1].children[0];
  const Node& no = parts[2].children[0];
  const Text text = Cat("if ", condition, " { ", Print(yes, line), " } else { ",
                        Print(no, line), " }");
  return IsOneLineWithin(text, line.width) ? text : Text();
}

Text Printer::Control(const Node& node, Room room, bool follows_else) {
  const Nodes parts = node.children;
  if (parts.size() == 1) {
    return Cat("loop ", parts[0].children.empty()
                            ? "{}"
                            : Braced(parts[0].children, room.indent));
  }
  const Room rest = room.ToLineEnd().After(
      Width(follows_else ? "} else " : "") + Width(node.text) + 1);
  const Text condition = Print(parts[0], rest);
  if (!condition) return {};
  if (!follows_else) {
    if (Text line = OneLineIf(node, condition, room)) return line;
  }
  const absl::string_view last = LastLine(*condition);
  const Columns last_indent =
      Width(last) - Width(absl::StripLeadingAsciiWhitespace(last));
  const bool brace_follows =
      IsOneLineWithin(condition, rest.width - 2) ||
      (EndsInClosers(last) && last_indent <= room.start());
  const bool is_bare = parts[1].children.empty() && parts.size() == 2 &&
                       !follows_else &&
                       Width(node.text) + Width(last) + 4 <= room.width;
  Text text =
      Cat(node.text, " ", condition, brace_follows ? " " : NewLine(room.indent),
          is_bare ? "{}" : Braced(parts[1].children, room.indent));
  if (parts.size() == 2) return text;
  return Cat(text, " else ",
             parts[2].kind == kIf
                 ? Control(parts[2], Room::Line(room.indent), true)
                 : Braced(parts[2].children, room.indent));
}

Text Printer::Match(const Node& node, Room room) {
  const Room rest = room.ToLineEnd().After(Width("match "));
  const Text subject = Print(node.children[0], rest);
  if (!subject) return {};
  const bool brace_follows =
      EndsInClosers(*subject) || IsOneLineWithin(subject, rest.width - 2);
  return Cat("match ", subject, brace_follows ? " " : NewLine(room.indent),
             Braced(node.children[1].children, room.indent));
}

Text Printer::Arm(const Node& node, Room room) {
  const Node& body = node.children[1];
  const Text head = Cat(Print(node.children[0], room.Before(5)), " => ");
  if (!head) return {};
  const Room rest = room.After(Advance(*head, room)).Before(1);
  const Text same = Print(body, rest);
  if (body.kind == kBlock) return Cat(head, same);
  if (!IsOneLineWithin(same, rest.width)) {
    const Text next = Print(body, room.Nested());
    const Node* core = &Core(body);
    while (core->kind == kIndex) core = &Core(core->children[0]);
    const bool hangs =
        same && CanHang(*core) && Width(FirstLine(*same)) <= rest.width;
    if (next && (!same || PrefersNextLine(*same, *next) ||
                 (!hangs && !IsOneLine(same)))) {
      return Cat(head, "{", Enclosed(next, room.indent), "}");
    }
  }
  return Cat(head, same, ",");
}

Text Printer::Closure(const Node& node, Room room) {
  const Node& body = node.children.back();
  const Room inside = room.After(Width(node.text)).Before(Width("|| {"));
  if (inside.width <= 0) return {};
  // The lines of a broken pattern are indented from where it starts.
  const std::vector<Text> parameters =
      PrintEach(Nodes(node.children).first(node.children.size() - 1),
                Room{inside.start(), 0, inside.width});
  Text list = Join(parameters, ", ");
  if (!IsOneLineWithin(list, inside.width)) {
    list = Join(parameters, "," + NewLine(inside.start()));
  }
  const Text head = Cat(node.text, list, "| ");
  if (!head) return {};
  const Room rest = room.After(Width(LastLine(*head)));
  if (rest.width < 0) return {};
  const Text bare = Print(body, rest);
  const Kind core = Core(body).kind;
  const bool may_hang =
      node.in_macro || core == kMatch || core == kBlock || core == kStruct;
  if (IsOneLine(bare) || (bare && may_hang)) return Cat(head, bare);
  return Cat(head, Braced({&body, 1}, room.indent));
}

}  // namespace loadstone::burn::layout
