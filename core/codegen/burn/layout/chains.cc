// Chains of fields and method calls.

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/codegen/burn/layout/printer.h"
#include "core/codegen/burn/layout/room.h"
#include "core/codegen/burn/layout/syntax.h"

namespace loadstone::burn::layout {

namespace {

// A last call of so many lines always starts on the line of its chain.
constexpr int64_t kLongCallLines = 5;

// Whether `root`, if it takes several lines, ends in a bracket of its own.
bool EndsLikeBlock(const Node& root) {
  switch (root.kind) {
    case kBracketed:
    case kBinary:
    case kIndex:
    case kPrefix:
    case kTry:
    case kChain:
    case kClosure:
      return EndsLikeBlock(root.children.back());
    case kTuple:
      return false;
    default:
      return CanHang(root) || root.kind == kIf || root.kind == kLoop;
  }
}

}  // namespace

Text Printer::Chain(const Node& node, Room room) {
  Nodes links = Nodes(node.children).subspan(1);
  Text root = Print(node.children[0], room);
  if (!root) return {};
  bool ends_like_block = !IsOneLine(root) && EndsLikeBlock(node.children[0]);
  // A root no wider than the indentation keeps the next link on its line.
  while (!links.empty() && IsOneLineWithin(root, kTab - room.offset)) {
    const Text link = Print(links[0], room.After(Width(*root)));
    if (!link) break;
    *root += *link;
    ends_like_block = EndsInClosers(*root);
    links.remove_prefix(1);
  }
  if (links.empty()) return IfFits(std::move(root), room);

  const Room link_room =
      ends_like_block ? Room::Line(room.indent) : room.Nested();
  std::vector<Text> texts = PrintEach(links.first(links.size() - 1), link_room);
  texts.insert(texts.begin(), root);
  const Text start = Join(texts, "");
  if (!start) return {};

  const Columns tries = links.back().kind == kTry ? 1 : 0;
  const bool can_extend = EndsInClosers(*root);
  const Columns used = Width(can_extend ? LastLine(*root) : *start) + tries;
  const Columns limit =
      node.children.size() == 2 ? room.width : std::min(room.width, kListWidth);
  const bool may_be_whole = IsOneLine(start) && used < limit;
  const Room own_line = link_room.Before(room.reserved() + tries);
  Room last_room = own_line;
  LastLink last;
  if (may_be_whole || can_extend) {
    last_room = (may_be_whole ? room : link_room).Before(tries);
    last = ChooseLastLink(links.back(), last_room.After(used), own_line,
                          limit - used);
  }
  texts.push_back(last.text ? last.text : Print(links.back(), last_room));
  if (may_be_whole && last.joins_line) {
    return IfFits(Cat(start, last.text), room);
  }
  if (chains_stay_whole_) return {};
  return IfFits(Join(texts, NewLine(link_room.indent)), room);
}

// `budget` is what the chain has left of one line.
Printer::LastLink Printer::ChooseLastLink(const Node& link, Room same_line,
                                          Room own_line, Columns budget) {
  const Text same = Print(link, same_line);
  if (!same) return {};
  const bool fits = Width(FirstLine(*same)) <= budget;
  const int64_t lines = LineCount(*same);
  if (fits && (lines == 1 || lines >= kLongCallLines)) return {same, true};
  const Text own = Print(link, own_line);
  if (own && (!fits || LineCount(*own) < lines)) return {own, false};
  return {same, fits};
}

}  // namespace loadstone::burn::layout
