// Statements in their blocks, signatures and imports.

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/layout/printer.h"
#include "core/codegen/burn/layout/room.h"
#include "core/codegen/burn/layout/syntax.h"

namespace loadstone::burn::layout {

namespace {

// `source` with its own line ends, indented by the brackets that end and start
// its lines. The indentation is bounded, so that the text grows linearly.
std::string Reindent(absl::string_view source, Columns indent) {
  std::string text;
  Columns depth = 0;
  source = absl::StripAsciiWhitespace(source);
  while (!source.empty()) {
    size_t end = 0;
    bool opens = false;
    for (; end < source.size() && source[end] != '\n';
         end += OpaqueLength(source.substr(end))) {
      if (source[end] != ' ') opens = absl::StrContains("([{", source[end]);
    }
    const absl::string_view line =
        absl::StripAsciiWhitespace(source.substr(0, end));
    source.remove_prefix(std::min(end + 1, source.size()));
    if (line.empty()) {
      text += '\n';
      continue;
    }
    if (depth > 0 && absl::StrContains(")]}", line[0])) --depth;
    if (!text.empty()) {
      text += NewLine(std::min(indent + depth * kTab, 2 * kMaxWidth));
    }
    absl::StrAppend(&text, line);
    if (opens) ++depth;
  }
  return text;
}

// Sorts paths as rustfmt does: self, super and crate first, "_" before digits
// before letters, numbers by their value, "*" and lists last.
std::string ImportKey(absl::string_view path) {
  std::string key;
  for (const absl::string_view name : absl::StrSplit(path, "::")) {
    key += name == "self"    ? '1'
           : name == "super" ? '2'
           : name == "crate" ? '3'
           : name == "*"     ? '5'
           : name.empty()    ? '6'
                             : '4';
    for (size_t at = 0; at < name.size();) {
      const size_t digits =
          std::min(name.find_first_not_of("0123456789", at), name.size()) - at;
      if (digits == 0) {
        key += name[at] == '_' ? '#' : name[at];
        ++at;
      } else {
        absl::StrAppend(&key, absl::Dec(digits, absl::kZeroPad4),
                        name.substr(at, digits));
        at += digits;
      }
    }
    key += '\n';
  }
  return key;
}

// The text of each, by its key.
using Sortable = std::vector<std::pair<std::string, Text>>;

std::vector<Text> Sorted(Sortable entries) {
  absl::c_stable_sort(
      entries, [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<Text> texts;
  texts.reserve(entries.size());
  for (auto& entry : entries) texts.push_back(std::move(entry.second));
  return texts;
}

// The key and the text of a `use` or a `mod`.
Sortable::value_type Import(const Node& node, Room room) {
  const absl::string_view keyword = node.kind == kUse ? "use" : "mod";
  const absl::string_view path = absl::StripLeadingAsciiWhitespace(
      node.text.substr(node.text.find(keyword) + keyword.size()));
  if (node.kind == kModule) return {std::string(path), Cat(node.text, ";")};
  if (node.children.empty()) return {ImportKey(path), Cat(node.text, ";")};
  const absl::string_view first = node.children[0].text;
  if (node.children.size() == 1 && first != "self") {
    return {ImportKey(absl::StrCat(path, first)), Cat(node.text, first, ";")};
  }
  Sortable entries;
  for (const Node& name : node.children) {
    entries.emplace_back(ImportKey(name.text), name.text);
  }
  const std::vector<Text> names = Sorted(std::move(entries));
  Text list = Join(names, ", ");
  if (!IsOneLineWithin(list,
                       room.width - Width(node.text) - Width("{};") - 2)) {
    list = Enclosed(Fill(names, room.Nested().Before(1), true), room.indent);
  }
  std::string key = ImportKey(path);
  for (const Text& name : names) key += ImportKey(*name);
  return {key, Cat(node.text, "{", list, "};")};
}

// The imports of one kind that start `statements`, with no line between them.
Nodes ImportGroup(Nodes statements) {
  const Kind kind = statements[0].kind;
  if (kind != kUse && kind != kModule) return {};
  size_t count = 1;
  while (count < statements.size() && statements[count].kind == kind &&
         statements[count].breaks_before < 2) {
    ++count;
  }
  return statements.first(count);
}

}  // namespace

std::string Printer::Statements(Nodes statements, Columns indent) {
  const bool outer = std::exchange(chains_stay_whole_, false);
  std::string text;
  while (!statements.empty() && !progress_.stopped()) {
    const Node& first = statements[0];
    if (!text.empty()) {
      const bool trails = first.breaks_before == 0 && first.kind == kComment;
      absl::StrAppend(&text, first.breaks_before > 1 ? "\n" : "",
                      trails ? " " : NewLine(indent));
    }
    Sortable imports;
    for (const Node& import : ImportGroup(statements)) {
      imports.push_back(Import(import, Room::Line(indent)));
    }
    const std::vector<Text> sorted = Sorted(std::move(imports));
    statements.remove_prefix(std::max<size_t>(sorted.size(), 1));
    text += sorted.empty() ? Statement(first, indent)
                           : *Join(sorted, NewLine(indent));
  }
  chains_stay_whole_ = outer;
  progress_.Add(text.size());
  return text;
}

std::string Printer::Braced(Nodes statements, Columns indent) {
  if (statements.empty()) return absl::StrCat("{", NewLine(indent), "}");
  return *Cat("{", Enclosed(Statements(statements, indent + kTab), indent),
              "}");
}

std::string Printer::Statement(const Node& node, Columns indent) {
  if (depth_ == 0 && node.kind != kItem) Refuel(node);
  const Room room = Room::Line(indent);
  Text text;
  if (node.kind == kFunction || node.kind == kItem) {
    const Text head =
        node.kind == kItem ? Cat(node.text) : Signature(node, room);
    const Nodes body = node.children.back().children;
    if (head) {
      const bool brace_follows = Width(LastLine(*head)) + 2 <= room.width;
      text = Cat(head, brace_follows ? " " : NewLine(indent),
                 body.empty() && IsOneLine(head) ? "{}" : Braced(body, indent));
    }
  } else {
    text = Print(node, room);
  }
  if (progress_.stopped()) return "";
  if (!text) text = Reindent(node.source, indent);
  progress_.Add(text->size());
  return *std::move(text);
}

Text Printer::Signature(const Node& node, Room room) {
  const auto result_after = [&](Columns used) {
    if (node.children.size() == 2) return Text("");
    return Cat(" -> ", Print(node.children[1], room.After(used + 3)));
  };
  Text result = result_after(0);
  const Room nested = room.Nested().Before(1);
  const std::vector<Text> parameters =
      PrintEach(node.children[0].children, nested);
  Text line = Cat(node.text, "(", Join(parameters, ", "), ")", result);
  if (IsOneLineWithin(line, room.width - 2)) return line;
  if (parameters.empty()) {
    if (!IsOneLine(result) || result->empty() || Width(*line) <= room.width) {
      return Cat(node.text, "()", result_after(Width(node.text) + 3));
    }
    return Cat(node.text, "()", NewLine(room.indent), result->substr(1));
  }
  if (!IsOneLine(result)) result = result_after(room.indent + 2);
  const Text lines = Cat(Join(parameters, "," + NewLine(nested.indent)), ",");
  return Cat(node.text, "(", Enclosed(lines, room.indent), ")", result);
}

}  // namespace loadstone::burn::layout
