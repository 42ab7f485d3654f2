#ifndef LOADSTONE_CORE_CODEGEN_BURN_LAYOUT_PRINTER_H_
#define LOADSTONE_CORE_CODEGEN_BURN_LAYOUT_PRINTER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/codegen/burn/layout/progress.h"
#include "core/codegen/burn/layout/room.h"
#include "core/codegen/burn/layout/syntax.h"

namespace loadstone::burn::layout {

using Nodes = absl::Span<const Node>;

// The widest that the items of a call, a tuple or an array, or a chain of
// methods, may be on one line.
inline constexpr Columns kListWidth = 60;

struct ListStyle {
  absl::string_view brackets = "()";
  Columns one_line_limit = kListWidth;
  bool trailing_comma = true;
};

// Prints a tree by the rules of rustfmt's 2024 style. Where a sum here looks
// off by a column or two, rustfmt's is too, and the two must agree.
//
// The rules try a node in several rooms and compare the results. To keep that
// from being exponential, results are remembered, and each statement of a
// function adds fuel in proportion to its length. A statement that runs out, or
// that fits in no way, is merely indented; rustfmt leaves the latter alone.
class Printer {
 public:
  // `progress` must outlive this.
  explicit Printer(Progress& progress) : progress_(progress) {}

  // The first of `statements` starts at the cursor.
  std::string Statements(Nodes statements, Columns indent);

 private:
  // printer.cc
  Text Print(const Node& node, Room room);
  Text PrintAnew(const Node& node, Room room);
  void Refuel(const Node& statement);

  // operators.cc
  Text Binary(const Node& node, Room room);
  // A cast, a range, or a repeat without its closing bracket.
  Text Pair(const Node& node, absl::string_view infix, Room room);
  Text Index(const Node& node, Room room);
  Text Let(const Node& node, Room room);
  // `left`, which ends in "=" or the like, then `value` on that or the next
  // line.
  Text Assignment(const Text& left, const Node& value, Room room);

  // lists.cc
  Text List(const Text& head, Nodes items, Room room, ListStyle style);
  Text Overflow(absl::string_view head, Nodes items,
                absl::Span<const Text> texts, Room room, Columns limit);
  Text Tuple(const Node& node, Room room);
  Text Repeat(const Node& node, Room room);
  Text Path(const Node& node, Room room);
  Text Struct(const Node& node, Room room);
  Text Member(const Node& node, Room room);
  Text Attribute(const Node& node, Room room);
  std::vector<Text> PrintEach(Nodes nodes, Room room);

  // chains.cc
  struct LastLink {
    Text text;
    bool joins_line = false;
  };
  Text Chain(const Node& node, Room room);
  LastLink ChooseLastLink(const Node& link, Room same_line, Room own_line,
                          Columns budget);

  // control_flow.cc
  Text Block(const Node& node, Room room);
  Text Control(const Node& node, Room room, bool follows_else = false);
  Text OneLineIf(const Node& node, const Text& condition, Room room);
  Text Match(const Node& node, Room room);
  Text Arm(const Node& node, Room room);
  Text Closure(const Node& node, Room room);

  // items.cc
  std::string Statement(const Node& node, Columns indent);
  // `statements` in braces, which are on lines of their own.
  std::string Braced(Nodes statements, Columns indent);
  Text Signature(const Node& node, Room room);

  Progress& progress_;
  // Set while a method call is tried as the end of its caller's line.
  bool chains_stay_whole_ = false;
  int depth_ = 0;
  // In bytes of text tried.
  int64_t fuel_ = int64_t{4} << 20;
  absl::flat_hash_map<std::tuple<const Node*, Columns, Columns, Columns, bool>,
                      Text>
      memory_;
  size_t memory_bytes_ = 0;
};

// `text` if its lines stay within `room` and the page.
Text IfFits(Text text, Room room);

// Whether a value reads better as `next_line` than as `same_line`.
bool PrefersNextLine(const std::string& same_line,
                     const std::string& next_line);

// What `node` is under its prefixes, casts and "?"; for a chain, its last link.
const Node& Core(const Node& node);

// Whether `node` ends in a bracket whose contents can go on lines of their own.
bool CanHang(const Node& node);

// `items` with commas, as many to a line of `room` as fit.
Text Fill(absl::Span<const Text> items, Room room, bool trailing_comma);
Text Join(absl::Span<const Text> items, absl::string_view separator);

}  // namespace loadstone::burn::layout

#endif  // LOADSTONE_CORE_CODEGEN_BURN_LAYOUT_PRINTER_H_
