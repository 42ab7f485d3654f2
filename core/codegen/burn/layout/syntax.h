#ifndef LOADSTONE_CORE_CODEGEN_BURN_LAYOUT_SYNTAX_H_
#define LOADSTONE_CORE_CODEGEN_BURN_LAYOUT_SYNTAX_H_

// A tree of the Rust that we generate, with as much detail as layout needs.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/codegen/burn/layout/progress.h"

namespace loadstone::burn::layout {

// Beside each kind: an example of its text, then its children.
enum Kind : uint8_t {
  kAtom,       // "x", "1.5", "DType::F32".
  kString,     // With its quotes.
  kPath,       // Atoms and generics, in turn.
  kGenerics,   // "::" or ""; types.
  kTuple,      // Items.
  kArray,      // "vec!" or ""; items.
  kRepeat,     // "vec!" or ""; item, count.
  kCall,       // Callee, arguments.
  kMacro,      // "assert!"; arguments.
  kStruct,     // Path, then members, atoms and comments.
  kMember,     // "name"; value.
  kChain,      // Root, then fields and methods; each may be inside a kTry.
  kField,      // ".name".
  kMethod,     // ".name::<2>"; arguments.
  kTry,        // Operand.
  kIndex,      // Operand, index.
  kBracketed,  // Operand.
  kPrefix,     // "&mut ", "-", "return "; operand.
  kBinary,     // "+"; two or more operands.
  kCast,       // Operand, type.
  kRange,      // ".."; start, end. One that is absent is an empty atom.
  kAssign,     // "+="; place, value.
  kClosure,    // "move |" or "|"; parameters, body.
  kTyped,      // Pattern, type.
  kLet,        // "let ", "pub const "; pattern or kTyped, value if any.
  kIn,         // Pattern, iterator.
  kBlock,      // Statements.
  kIf,         // "if"; condition, block, what follows "else" if anything.
  kLoop,       // "for", "while", "loop"; condition or kIn if any, block.
  kMatch,      // Subject, block of arms.
  kArm,        // Pattern, body.
  kEnded,      // ";" or ","; what it ends.
  kDeclared,   // "pub name:"; type.
  kAttribute,  // "#[" or "#!["; content.
  kUse,        // "pub use a::"; the atoms in its braces, if it has any.
  kModule,     // "pub mod a".
  kFunction,   // "pub fn f<B>"; tuple of parameters, result if any, block.
  kItem,       // "impl<B> Model<B>", "struct Model"; block.
  kComment,    // "// Text."
  kUnparsed,   // A statement that is known only by its source.
};

enum class Role : uint8_t { kValue, kPattern, kType };

struct Node {
  Kind kind = Kind::kAtom;
  Role role = Role::kValue;
  // A value among a macro's or an attribute's arguments; vec! does not count.
  bool in_macro = false;
  // Stands where an `if` or a block never goes on one line.
  bool is_statement = false;
  // For a statement or a member, the line ends before it: 0, 1 or 2 for more.
  uint8_t breaks_before = 1;
  int height = 1;
  absl::string_view text;
  // All of a statement, or of a body that may become one.
  absl::string_view source;
  std::vector<Node> children;
};

// Bounds the height of a statement's tree, and the parser's recursion. Blocks
// run out of columns before they are nested so deeply.
inline constexpr int kMaxHeight = 96;

// The statements of `source`, which they point into. One that is malformed, too
// deep or outside our subset of Rust is kUnparsed.
std::vector<Node> Parse(absl::string_view source, Progress& progress);

// Whether `block` is a block that holds one expression and nothing else.
bool IsSimpleBlock(const Node& block);

// The length of the string or comment that starts `text`, or else 1.
size_t OpaqueLength(absl::string_view text);

}  // namespace loadstone::burn::layout

#endif  // LOADSTONE_CORE_CODEGEN_BURN_LAYOUT_SYNTAX_H_
