#include "core/codegen/burn/structure/identifiers.h"

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/codegen/burn/helper_library.h"
#include "core/codegen/burn/rust_text.h"

namespace loadstone::burn {

namespace {

constexpr size_t kMaxIdentifierBytes = 40;

// Names that clippy refuses.
constexpr absl::string_view kPlaceholderNames = " foo baz quux ";

// In snake case: the crate's own items and files, the crates that it names,
// Rust's prelude, and files that Windows cannot have.
constexpr absl::string_view kTakenTypes =
    " b model inputs outputs ops custom lib main bin burn burn_store core std "
    "alloc activation module as_mut as_ref async_fn async_fn_mut async_fn_once "
    "clone copy debug default double_ended_iterator drop eq err "
    "exact_size_iterator extend fn_mut fn_once from from_iterator future hash "
    "into into_future into_iterator iterator none ok option ord partial_eq "
    "partial_ord result send sized some string sync to_owned to_string "
    "try_from try_into unpin vec aux con nul prn ";

bool IsListed(absl::string_view list, absl::string_view word) {
  return absl::StrContains(list, absl::StrCat(" ", word, " "));
}

// `text`, which precedes the variable `name`, with `spelling` as the label of a
// check of its extents. Any other string may be the user's.
std::string Relabel(absl::string_view text, absl::string_view name,
                    absl::string_view spelling) {
  if (!absl::StrContains(text, '"')) return std::string(text);
  return absl::StrReplaceAll(
      text, {{Code("_dims(\"$0\"", name), Code("_dims(\"$0\"", spelling)}});
}

}  // namespace

std::string SnakeCase(absl::string_view text) {
  std::string words;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!absl::ascii_isalnum(text[i])) continue;
    const char before = i == 0 ? ' ' : text[i - 1];
    const char after = i + 1 == text.size() ? ' ' : text[i + 1];
    const bool starts_word =
        !absl::ascii_isalnum(before) ||
        (absl::ascii_isupper(text[i]) &&
         (absl::ascii_islower(before) || absl::ascii_islower(after)));
    if (starts_word && !words.empty()) words += '_';
    words += absl::ascii_tolower(text[i]);
  }
  if (words.size() <= kMaxIdentifierBytes) return words;
  const size_t first = words.size() - kMaxIdentifierBytes;
  const size_t gap = words.find('_', first - 1);
  return words.substr(gap == std::string::npos ? first : gap + 1);
}

std::string CamelCase(absl::string_view snake_case) {
  std::string name;
  for (const absl::string_view word :
       absl::StrSplit(snake_case, '_', absl::SkipEmpty())) {
    name += absl::ascii_toupper(word[0]);
    absl::StrAppend(&name, word.substr(1));
  }
  return name;
}

std::string Identifier(absl::string_view text, absl::string_view kind) {
  const std::string name = SnakeCase(text);
  if (name.empty()) return std::string(kind);
  if (absl::ascii_isdigit(name[0])) return absl::StrCat(kind, "_", name);
  return IsKeyword(name) || IsListed(kPlaceholderNames, name) ? name + "_"
                                                              : name;
}

std::string NameTable::Claim(absl::string_view identifier) {
  std::string name(identifier);
  while (!taken_.insert(name).second) {
    int& number = last_numbers_.try_emplace(identifier, 1).first->second;
    name = absl::StrCat(absl::StripSuffix(identifier, "_"), "_", ++number);
  }
  return name;
}

std::string TypeNames::Claim(absl::string_view name,
                             absl::string_view qualifier) {
  std::string type = CamelCase(name);
  if (TryClaim(type)) return type;
  const std::string qualified = CamelCase(qualifier) + type;
  for (type = qualified; !TryClaim(type);) {
    type = absl::StrCat(qualified, ++last_number_);
  }
  return type;
}

bool TypeNames::TryClaim(const std::string& type) {
  const std::string file = Identifier(type, "block");
  // Clippy takes a name of three capitals for an acronym.
  const bool is_acronym = type.size() > 2 &&
                          type == absl::AsciiStrToUpper(type) &&
                          absl::ascii_isalpha(type.back());
  return !absl::EndsWith(file, "_") && !IsListed(kTakenTypes, file) &&
         !is_acronym && !IsImportable(type) && files_.insert(file).second;
}

std::string Rename(absl::string_view code, const Spellings& spellings) {
  std::string result;
  size_t copied = 0;
  for (const Token& token : Tokenize(code)) {
    const absl::string_view name = absl::StripPrefix(token.name, "_");
    const auto found = spellings.find(name);
    if (found == spellings.end() || token.after == Token::After::kColons) {
      continue;
    }
    const size_t end = token.offset + token.name.size();
    result += Relabel(code.substr(copied, end - name.size() - copied), name,
                      found->second);
    copied = end;
    const absl::string_view rest = code.substr(end);
    if ((absl::StartsWith(rest, ",") || absl::StartsWith(rest, " }")) &&
        absl::EndsWith(result, absl::StrCat(" ", found->second, ": "))) {
      result.resize(result.size() - 2);
    } else {
      result += found->second;
    }
  }
  absl::StrAppend(&result, code.substr(copied));
  return result;
}

void Rename(Statement& statement, const Spellings& spellings) {
  for (std::string& name : statement.names) name = Rename(name, spellings);
  statement.code = Rename(statement.code, spellings);
  for (Block& block : statement.blocks) {
    for (Statement& inner : block.statements) Rename(inner, spellings);
    block.ending = Rename(block.ending, spellings);
  }
}

}  // namespace loadstone::burn
