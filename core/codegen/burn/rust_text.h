#ifndef LOADSTONE_CORE_CODEGEN_BURN_RUST_TEXT_H_
#define LOADSTONE_CORE_CODEGEN_BURN_RUST_TEXT_H_

// Reading and writing small pieces of Rust source.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/strings/substitute.h"
#include "absl/types/span.h"
#include "core/tensor/data_type.h"

namespace loadstone::burn {

// How Code() writes an argument as Rust. Other headers add overloads.
inline std::string Spell(absl::string_view text) { return std::string(text); }
template <std::integral T>
std::string Spell(T number) {
  if constexpr (std::same_as<T, bool>) {
    return number ? "true" : "false";
  } else {
    return absl::StrCat(number);
  }
}
// A float attribute as an f64 literal, with the fewest digits that identify it.
std::string Spell(float value);
// "[a, b]".
template <typename T>
std::string Spell(const std::vector<T>& items) {
  return absl::StrCat("[", absl::StrJoin(items, ", "), "]");
}

// `pattern` with $0 to $9 replaced.
template <typename... Arguments>
std::string Code(absl::string_view pattern, const Arguments&... arguments) {
  return absl::Substitute(pattern, Spell(arguments)...);
}

// "(a, b)", but one item stands alone.
std::string Tuple(absl::Span<const std::string> items);

// The Rust number type that holds an element; f32 for the 16-bit floats.
std::string NativeType(DataType dtype);

// Literals for a place where Rust expects `dtype`'s native type, or accepts any
// number type.
std::string IntLiteral(int64_t value, DataType dtype = DATA_TYPE_I64);
std::string FloatLiteral(double value, DataType dtype = DATA_TYPE_F64);

// Untrusted text as a code span that can end neither itself nor its comment.
std::string CommentText(absl::string_view text);

// Whether Rust keeps `word` for itself.
bool IsKeyword(absl::string_view word);

// An identifier or keyword in source text.
struct Token {
  enum class After { kNothing, kDot, kColons };

  absl::string_view name;
  size_t offset;
  // What precedes it: a name after "." or "::" is a member, not a variable.
  After after;
};

// The names in `code`, leaving out those in strings and line comments. It reads
// only what we generate, which has no raw strings, escaped quotes or block
// comments.
std::vector<Token> Tokenize(absl::string_view code);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_RUST_TEXT_H_
