// Which rule prints which node, and the bounds on that work.

#include "core/codegen/burn/layout/printer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/layout/room.h"
#include "core/codegen/burn/layout/syntax.h"

namespace loadstone::burn::layout {

namespace {

constexpr int64_t kFuelPerSourceByte = 1024;
constexpr int64_t kBytesPerTry = 64;
constexpr size_t kMaxMemoryBytes = size_t{16} << 20;

}  // namespace

void Printer::Refuel(const Node& statement) {
  fuel_ = std::max<int64_t>(fuel_, 0) +
          kFuelPerSourceByte * Width(statement.source);
  memory_.clear();
  memory_bytes_ = 0;
}

Text Printer::Print(const Node& node, Room room) {
  fuel_ -= kBytesPerTry;
  if (room.width < 0 || fuel_ < 0 || progress_.stopped()) return std::nullopt;
  const std::tuple key(&node, room.indent, room.offset, room.width,
                       chains_stay_whole_);
  // Only a node with grandchildren costs more to print than to remember.
  const bool is_remembered = node.height > 2 && depth_ > 0;
  const auto found = is_remembered ? memory_.find(key) : memory_.end();
  const bool is_new = found == memory_.end();
  ++depth_;
  Text text = is_new ? PrintAnew(node, room) : found->second;
  --depth_;
  const Columns size = text ? Width(*text) : 0;
  fuel_ -= size;
  progress_.Add(kBytesPerTry + size);
  if (fuel_ < 0 || progress_.stopped()) return std::nullopt;
  if (is_remembered && is_new) {
    memory_bytes_ += kBytesPerTry + size;
    if (memory_bytes_ > kMaxMemoryBytes) {
      memory_.clear();
      memory_bytes_ = size;
    }
    memory_.emplace(key, text);
  }
  return text;
}

Text Printer::PrintAnew(const Node& node, Room room) {
  const Nodes children = node.children;
  const Columns width = Width(node.text);
  const ListStyle call = {.trailing_comma = !node.in_macro};
  switch (node.kind) {
    case kAtom:
      if (width > room.width && node.role != Role::kPattern) return {};
      return Cat(node.text);
    case kString:
    case kField:
    case kComment:
      return Cat(node.text);
    case kPath:
      return Path(node, room);
    case kGenerics:
      return Cat(node.text, List("", children, room, {"<>", kMaxWidth}));
    case kTuple:
      return Tuple(node, room);
    case kArray:
      return List(Cat(node.text), children, room,
                  {"[]", kListWidth, !node.in_macro});
    case kRepeat:
      return Repeat(node, room);
    case kCall:
      return List(Print(children[0], room), children.subspan(1), room,
                  {"()", node.role == Role::kPattern ? kMaxWidth : kListWidth,
                   !node.in_macro});
    case kMethod:
      return List(Cat(node.text), children, room, call);
    case kMacro:
      return List(Cat(node.text), children, room, {.trailing_comma = false});
    case kStruct:
      return Struct(node, room);
    case kMember:
      return Member(node, room);
    case kChain:
      return Chain(node, room);
    case kTry:
      return Cat(Print(children[0], room.Before(1)), "?");
    case kIndex:
      return Index(node, room);
    case kBracketed:
      if (children[0].kind == kBracketed) return Print(children[0], room);
      return Cat("(", Print(children[0], room.After(1).Before(1)), ")");
    case kPrefix:
      return Cat(node.text, Print(children[0], room.After(width)));
    case kBinary:
      return Binary(node, room);
    case kCast:
      return Pair(node, " as ", room);
    case kRange:
      return Pair(node, node.text, room);
    case kAssign:
      return Assignment(
          Cat(Print(children[0], room.Before(width + 1)), " ", node.text),
          children[1], room);
    case kClosure:
      return Closure(node, room);
    case kTyped: {
      const Text name = Cat(Print(children[0], room), ": ");
      if (!name) return {};
      return Cat(name, Print(children[1], room.Before(Width(*name))));
    }
    case kLet:
      return Let(node, room);
    case kIn:
      return Assignment(Cat(Print(children[0], room.Before(3)), " in"),
                        children[1], room);
    case kBlock:
      return Block(node, room);
    case kIf:
    case kLoop:
      return Control(node, room);
    case kMatch:
      return Match(node, room);
    case kArm:
      return Arm(node, room);
    case kEnded:
      return Cat(Print(children[0], room.Before(1)), node.text);
    case kDeclared:
      return Assignment(Cat(node.text), children[0], room);
    case kAttribute:
      return Attribute(node, room);
    case kUse:
    case kModule:
    case kFunction:
    case kItem:
    case kUnparsed:
      break;
  }
  return {};
}

Text IfFits(Text text, Room room) {
  if (!text || Width(FirstLine(*text)) > room.width) return {};
  if (IsOneLine(text)) return text;
  for (const absl::string_view line : absl::StrSplit(*text, '\n')) {
    if (Width(line) > kMaxWidth &&
        !absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "//")) {
      return {};
    }
  }
  if (Width(LastLine(*text)) > room.start() + room.width) return {};
  return text;
}

const Node& Core(const Node& node) {
  for (const Node* core = &node;;) {
    if (core->kind == kChain) {
      core = &core->children.back();
    } else if (core->kind == kPrefix || core->kind == kCast ||
               core->kind == kTry) {
      core = &core->children.front();
    } else {
      return *core;
    }
  }
}

bool CanHang(const Node& node) {
  switch (node.kind) {
    case kRepeat:
      return !node.text.empty();
    case kArray:
      return node.role == Role::kValue;
    case kTuple:
    case kCall:
    case kMacro:
    case kMethod:
    case kStruct:
    case kClosure:
    case kBlock:
    case kMatch:
      return true;
    default:
      return false;
  }
}

}  // namespace loadstone::burn::layout
