#ifndef LOADSTONE_CORE_CODEGEN_BURN_LAYOUT_ROOM_H_
#define LOADSTONE_CORE_CODEGEN_BURN_LAYOUT_ROOM_H_

// The room that a piece of code may take, and measures of laid-out text. Such
// text starts at the cursor; its later lines carry their own indentation.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace loadstone::burn::layout {

// Signed, as room can run out.
using Columns = int64_t;

inline constexpr Columns kMaxWidth = 100;
inline constexpr Columns kTab = 4;

struct Room {
  // A whole line.
  static Room Line(Columns indent) {
    return {indent, 0, std::max<Columns>(kMaxWidth - indent, 0)};
  }

  Columns start() const { return indent + offset; }
  // What is kept free at the line's end for the text that follows.
  Columns reserved() const {
    return std::max<Columns>(kMaxWidth - start() - width, 0);
  }

  Room After(Columns n) const { return {indent, offset + n, width - n}; }
  Room Before(Columns n) const { return {indent, offset, width - n}; }
  Room WithWidth(Columns n) const { return {indent, offset, n}; }
  Room ToLineEnd() const {
    return WithWidth(std::max<Columns>(kMaxWidth - start(), 0));
  }
  // A whole line, indented once more.
  Room Nested() const { return Line(indent + kTab); }
  // Likewise, but the text that follows still has its place.
  Room Continued() const { return Nested().Before(reserved()); }

  // Of the enclosing block.
  Columns indent = 0;
  // From there to the cursor.
  Columns offset = 0;
  // From the cursor on. Nothing fits if it is negative.
  Columns width = 0;
};

// Laid-out code, or nothing if it cannot be made to fit.
using Text = std::optional<std::string>;

// Joins strings and Texts; gives nothing if one of them is nothing.
template <typename... Pieces>
Text Cat(const Pieces&... pieces) {
  struct {
    bool operator()(const Text& piece) { return piece && (*this)(*piece); }
    bool operator()(const std::string& piece) { return Append(piece); }
    bool operator()(const char* piece) { return Append(piece); }
    bool operator()(absl::string_view piece) { return Append(piece); }
    bool Append(absl::string_view piece) {
      absl::StrAppend(&joined, piece);
      return true;
    }
    std::string joined;
  } join;
  return (join(pieces) && ...) ? Text(std::move(join.joined)) : std::nullopt;
}

inline std::string NewLine(Columns indent) {
  return "\n" + std::string(indent, ' ');
}

// `inside` on lines of its own, to go between brackets.
inline Text Enclosed(const Text& inside, Columns indent) {
  return Cat(NewLine(indent + kTab), inside, NewLine(indent));
}

inline Columns Width(absl::string_view text) { return text.size(); }
inline absl::string_view FirstLine(absl::string_view text) {
  return text.substr(0, text.find('\n'));
}
inline absl::string_view LastLine(absl::string_view text) {
  return text.substr(text.rfind('\n') + 1);
}
inline int64_t LineCount(absl::string_view text) {
  return std::ranges::count(text, '\n') + 1;
}
inline bool IsOneLine(const Text& text) {
  return text && text->find('\n') == std::string::npos;
}
inline bool IsOneLineWithin(const Text& text, Columns width) {
  return IsOneLine(text) && Width(*text) <= width;
}

// How far `text` moves the cursor from the start of `room`.
inline Columns Advance(absl::string_view text, Room room) {
  const absl::string_view last = LastLine(text);
  if (last.size() == text.size()) return Width(text);
  return std::max<Columns>(Width(last) - room.start(), 0);
}

// Whether the last line has only closing brackets, so that more can follow.
inline bool EndsInClosers(absl::string_view text) {
  return LastLine(text).find_first_not_of(" ()]}?>") == absl::string_view::npos;
}

}  // namespace loadstone::burn::layout

#endif  // LOADSTONE_CORE_CODEGEN_BURN_LAYOUT_ROOM_H_
