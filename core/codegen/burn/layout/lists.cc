// Whatever has items between brackets.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/codegen/burn/layout/printer.h"
#include "core/codegen/burn/layout/room.h"
#include "core/codegen/burn/layout/syntax.h"

namespace loadstone::burn::layout {

namespace {

constexpr Columns kStructWidth = 18;
constexpr Columns kAttributeWidth = 70;
// Simple items up to this width share their lines.
constexpr Columns kShortItemWidth = 10;

// Whether `node` is a literal or a name, but for fields, indices and prefixes.
bool IsSimple(const Node& node) {
  if (node.role != Role::kValue) return false;
  switch (node.kind) {
    case kAtom:
      return !absl::StrContains(node.text, "::");
    case kCast:
      return IsSimple(node.children[0]);
    case kRepeat:
      return node.text.empty() && absl::c_all_of(node.children, IsSimple);
    case kString:
    case kPrefix:
    case kChain:
    case kField:
    case kTry:
    case kIndex:
      return absl::c_all_of(node.children, IsSimple);
    default:
      return false;
  }
}

// Which argument of the macro `name` is its format string.
std::optional<size_t> FormatPlace(absl::string_view name) {
  if (name == "format!" || name == "panic!" || name == "println!" ||
      name == "unreachable!") {
    return 0;
  }
  if (name == "assert!" || name == "debug_assert!") return 1;
  if (name == "assert_eq!" || name == "assert_ne!") return 2;
  return std::nullopt;
}

// The items of a list that does not fit on its caller's line.
Text Stack(absl::string_view head, Nodes items, absl::Span<const Text> texts,
           Room room, bool trailing_comma) {
  if (absl::c_linear_search(texts, std::nullopt)) return {};
  const std::string separator = "," + NewLine(room.indent);
  const auto are_simple = [](Nodes some) {
    return absl::c_all_of(some, IsSimple);
  };
  const auto is_short = [](const Text& text) {
    return Width(*text) <= kShortItemWidth;
  };
  if (const std::optional<size_t> place = FormatPlace(head)) {
    if (*place < items.size() && are_simple(items.first(*place)) &&
        are_simple(items.subspan(*place + 1))) {
      std::vector<Text> lines = {Join(texts.first(*place), ", "), texts[*place],
                                 Join(texts.subspan(*place + 1), ", ")};
      if (IsOneLineWithin(lines[0], room.width) &&
          IsOneLineWithin(lines[2], room.width)) {
        std::erase(lines, "");
        return Join(lines, separator);
      }
    }
  } else if (absl::c_all_of(texts, is_short) && are_simple(items)) {
    return Fill(texts, room, trailing_comma);
  }
  return Cat(Join(texts, separator), trailing_comma ? "," : "");
}

}  // namespace

Text Join(absl::Span<const Text> items, absl::string_view separator) {
  std::string text;
  for (const Text& item : items) {
    if (!item) return {};
    absl::StrAppend(&text, &item == items.data() ? "" : separator, *item);
  }
  return text;
}

Text Fill(absl::Span<const Text> items, Room room, bool trailing_comma) {
  std::string text;
  Columns used = 0;
  bool has_wrapped = false;
  for (const Text& item : items) {
    const bool is_last = &item == &items.back();
    // On the first line the trailing comma is not counted.
    const Columns width = Width(*item) + (!is_last || has_wrapped ? 1 : 0);
    if (used > 0 && used + 1 + width > room.width) {
      text += NewLine(room.indent);
      used = 0;
      has_wrapped = true;
    } else if (used > 0) {
      text += ' ';
      ++used;
    }
    absl::StrAppend(&text, *item, !is_last || trailing_comma ? "," : "");
    used += width;
  }
  return text;
}

std::vector<Text> Printer::PrintEach(Nodes nodes, Room room) {
  std::vector<Text> texts;
  texts.reserve(nodes.size());
  for (const Node& node : nodes) texts.push_back(Print(node, room));
  return texts;
}

Text Printer::List(const Text& head, Nodes items, Room room, ListStyle style) {
  if (!head) return {};
  const auto bracketed = [&](const Text& inside) {
    return Cat(head, style.brackets.substr(0, 1), inside,
               style.brackets.substr(1));
  };
  const Columns after_head = room.width - Width(LastLine(*head));
  if (items.empty()) {
    return bracketed(after_head >= 2 ? "" : NewLine(room.indent));
  }
  const Columns available =
      std::max<Columns>(room.width - Advance(*head, room) - 2, 0);
  const Columns limit = std::min(available, style.one_line_limit);
  Room nested = room.Nested();
  nested.width = std::max<Columns>(nested.width - 1, 0);
  const std::vector<Text> texts = PrintEach(items, nested);

  const Room inside = after_head >= 2
                          ? room.After(Width(LastLine(*head)) + 1).Before(1)
                          : room.WithWidth(0);
  Text line = Overflow(*head, items, texts, inside, style.one_line_limit);
  if (!line || Width(FirstLine(*line)) > limit) {
    line = Join(texts, ", ");
    if (!IsOneLineWithin(line, items.size() == 1 ? available : limit)) {
      return bracketed(
          Enclosed(Stack(*head, items, texts, nested, style.trailing_comma),
                   room.indent));
    }
  } else if (items.size() == 1 && LineCount(*line) == 2 &&
             IsOneLine(texts[0])) {
    line = texts[0];
  }
  return bracketed(Width(FirstLine(*line)) < after_head
                       ? line
                       : Enclosed(line, room.indent));
}

// The items on their caller's line, with the last free to go on below it.
Text Printer::Overflow(absl::string_view head, Nodes items,
                       absl::Span<const Text> texts, Room room, Columns limit) {
  const Node& last = items.back();
  const Node& core = Core(last);
  const bool is_alone = items.size() == 1;
  const bool follows_short_head =
      is_alone && last.role == Role::kValue && Width(head) < kTab;
  const bool may_overflow =
      follows_short_head || core.kind == kClosure || core.kind == kBlock ||
      (is_alone && (CanHang(core) || core.kind == kIf || core.kind == kLoop));
  const auto is_closure = [](const Node& n) { return n.kind == kClosure; };
  if (!may_overflow ||
      (is_closure(last) && absl::c_count_if(items, is_closure) > 1)) {
    return {};
  }
  const Text start =
      Cat(Join(texts.first(texts.size() - 1), ", "), is_alone ? "" : ", ");
  if (!IsOneLine(start)) return {};
  const bool is_call =
      core.role == Role::kValue &&
      (core.kind == kCall || core.kind == kMacro || core.text == "vec!");
  if (!is_alone || is_call) {
    room = room.WithWidth(std::min(room.width, limit)).After(Width(*start));
  }
  const bool outer = chains_stay_whole_;
  chains_stay_whole_ |= !follows_short_head && core.kind == kMethod;
  const Text text = Print(last, room);
  chains_stay_whole_ = outer;
  if (!text || IsOneLine(text)) return Cat(start, text);
  // A closure's parameters and a condition must be whole on the first line.
  const absl::string_view first = FirstLine(*text);
  if (is_closure(last) && absl::c_count(first, '|') < 2) return {};
  const Node& body = is_closure(last) ? last.children.back() : last;
  const bool has_condition =
      body.kind == kIf || body.kind == kLoop || body.kind == kMatch;
  if (has_condition && !absl::EndsWith(first, "{")) return {};
  return Cat(start, text);
}

Text Printer::Tuple(const Node& node, Room room) {
  const Columns limit = node.role == Role::kPattern ? kMaxWidth : kListWidth;
  const bool is_single = node.children.size() == 1;
  Text text =
      List("", node.children, room, {"()", limit, is_single || !node.in_macro});
  if (!text || !is_single) return text;
  // Without its comma it would be no tuple.
  const size_t end = text->find_last_not_of(" \n", text->size() - 2);
  if ((*text)[end] != ',') text->insert(end + 1, ",");
  return text;
}

Text Printer::Repeat(const Node& node, Room room) {
  if (node.text.empty()) return Cat(Pair(node, "; ", room.Before(1)), "]");
  Text line =
      Cat(node.text, "[", Join(PrintEach(node.children, room), "; "), "]");
  if (IsOneLineWithin(line, room.width)) return line;
  const Text lines =
      Join(PrintEach(node.children, room.Nested().WithWidth(room.width)),
           ";" + NewLine(room.indent + kTab));
  return Cat(node.text, "[", Enclosed(lines, room.indent), "]");
}

Text Printer::Path(const Node& node, Room room) {
  std::string text;
  for (const Node& part : node.children) {
    const Text more = Print(part, room.After(Advance(text, room)));
    if (!more) return {};
    text += *more;
  }
  return text;
}

Text Printer::Struct(const Node& node, Room room) {
  const Text path = Print(node.children[0], room.Before(2));
  const Nodes members = Nodes(node.children).subspan(1);
  if (!path || members.empty()) return Cat(path, " {}");
  const Room nested = room.Nested();
  const std::vector<Text> texts = PrintEach(members, nested.Before(1));
  const auto is_comment = [](const Node& n) { return n.kind == kComment; };
  // A pattern's ".." does not count in keeping its members together.
  const Columns rest =
      node.role == Role::kPattern && members.back().text == ".." ? Width(", ..")
                                                                 : 0;
  const Columns limit =
      std::min(room.width - Width(*path) - Width(" {  }") - rest, kStructWidth);
  if (const Text line = Join(texts, ", ");
      IsOneLineWithin(line, limit + rest) &&
      absl::c_none_of(members, is_comment)) {
    return Width(*line) <= limit
               ? Cat(path, " { ", line, " }")
               : Cat(path, " {", Enclosed(line, room.indent), "}");
  }
  std::string lines;
  for (size_t i = 0; i < members.size(); ++i) {
    if (!texts[i]) return {};
    const bool has_comma = !is_comment(members[i]) &&
                           !absl::StartsWith(*texts[i], "..") &&
                           (i + 1 < members.size() || !node.in_macro);
    absl::StrAppend(&lines, i > 0 && members[i].breaks_before > 1 ? "\n" : "",
                    NewLine(nested.indent), *texts[i], has_comma ? "," : "");
  }
  return Cat(path, " {", lines, NewLine(room.indent), "}");
}

Text Printer::Member(const Node& node, Room room) {
  const Room rest = room.After(Width(node.text) + 2);
  if (rest.width < 0) return {};
  const Text same = Print(node.children[0], rest);
  if (same) return Cat(node.text, ": ", same);
  return Cat(node.text, ":", NewLine(room.indent + kTab),
             Print(node.children[0], room.Nested()));
}

Text Printer::Attribute(const Node& node, Room room) {
  const Node& content = node.children[0];
  if (content.kind != kCall) return {};
  const absl::string_view name = content.children[0].text;
  const bool is_derive = name == "derive";
  return Cat(
      node.text,
      List(Print(content.children[0], room), Nodes(content.children).subspan(1),
           room.After(Width(node.text)).Before(1),
           {"()", is_derive ? kMaxWidth : kAttributeWidth, is_derive}),
      "]");
}

}  // namespace loadstone::burn::layout
