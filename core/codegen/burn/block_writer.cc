#include "core/codegen/burn/block_writer.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "core/codegen/burn/rust_text.h"

namespace loadstone::burn {

namespace {

// Text is copied and tokenised, and a name has a row in several tables.
constexpr uint64_t kWorkingBytesPerCharacter = 16;
constexpr uint64_t kWorkingBytesPerName = 512;

// Walks backwards. `read` has the names that the statements after this one
// read.
void RemoveUnread(Block& block, NameSet& read) {
  const auto mark = [&](absl::string_view name) { read.emplace(name); };
  ForEachBareName(block.ending, mark);
  std::vector<Statement> kept;
  for (size_t i = block.statements.size(); i-- > 0;) {
    Statement& statement = block.statements[i];
    const auto is_read = [&](const auto& name) { return read.contains(name); };
    if (!statement.names.empty() && absl::c_none_of(statement.names, is_read)) {
      continue;
    }
    for (Block& inner : statement.blocks) RemoveUnread(inner, read);
    ForEachBareName(statement.code, mark);
    kept.push_back(std::move(statement));
  }
  absl::c_reverse(kept);
  block.statements = std::move(kept);
}

// Whether the last statement needs no `let`, as the block just gives its value.
bool EndsInItsLastValue(const Block& block) {
  if (block.statements.empty()) return false;
  const Statement& last = block.statements.back();
  return !last.from_array && !last.is_verbatim && !last.names.empty() &&
         Tuple(last.names) == block.ending;
}

// A list is borrowed as a slice.
std::string ReferenceTo(absl::string_view type) {
  return absl::ConsumePrefix(&type, "Vec<")
             ? Code("&[$0]", absl::StripSuffix(type, ">"))
             : Code("&$0", type);
}

// Whether `statement` only gives another name to the value of `previous`, whose
// type needs no spelling out.
bool Renames(const Statement& statement, const Statement& previous) {
  return !previous.annotated && !previous.from_array &&
         previous.names.size() == 1 && previous.names[0] == statement.code;
}

// Writes a function from its end to its start, so that the first use of a
// variable that it meets is the last one to run, which may move the value.
// `read_later_` has the variables that the text written so far reads.
class BackwardWriter {
 public:
  BackwardWriter(const Program& program, const NameSet& own_fields)
      : program_(program), own_fields_(own_fields) {}

  void Write(const Block& block) {
    loop_depth_ += block.repeats;
    for (const std::string& name : block.carried) {
      read_later_.erase(name);
      carried_.insert(name);
    }
    size_t count = block.statements.size();
    if (!block.ending.empty()) Prepend("\n");
    if (EndsInItsLastValue(block)) {
      --count;
      while (count > 0 &&
             Renames(block.statements[count], block.statements[count - 1])) {
        --count;
      }
      Write(block.statements[count].code, block.statements[count].blocks);
    } else {
      Write(block.ending, {});
    }
    while (count > 0) Write(block.statements[--count]);
    for (const std::string& name : block.carried) carried_.erase(name);
    loop_depth_ -= block.repeats;
  }

  // How to spell `name` where it is bound: with "_" if nothing reads it.
  std::string Bind(absl::string_view name) {
    return absl::StrCat(read_later_.erase(name) ? "" : "_", name);
  }

  std::string Text() const { return {reversed_.rbegin(), reversed_.rend()}; }

 private:
  void Prepend(absl::string_view text) {
    reversed_.append(text.rbegin(), text.rend());
  }

  void Write(const Statement& statement) {
    if (statement.is_verbatim) {
      Prepend("\n");
      return Write(statement.code, statement.blocks);
    }
    std::vector<std::string> names;
    std::vector<std::string> types;
    for (const std::string& name : statement.names) {
      names.push_back(Bind(name));
      types.push_back(program_.variables.at(name).type);
    }
    Prepend(";\n");
    Write(statement.code, statement.blocks);
    if (names.empty()) return;
    Prepend(" = ");
    if (statement.annotated) Prepend(absl::StrCat(": ", Tuple(types)));
    Prepend(statement.from_array ? Spell(names) : Tuple(names));
    Prepend("let ");
  }

  void Write(absl::string_view code, absl::Span<const Block> blocks) {
    for (; !blocks.empty(); blocks.remove_suffix(1)) {
      const size_t mark = code.rfind(kBlockMark);
      WriteUses(code.substr(mark + 1));
      Write(blocks.back());
      code = code.substr(0, mark);
    }
    WriteUses(code);
  }

  void WriteUses(absl::string_view code) {
    const std::vector<Token> tokens = Tokenize(code);
    size_t end = code.size();
    for (auto token = tokens.rbegin(); token != tokens.rend(); ++token) {
      if (token->after != Token::After::kNothing) continue;
      const absl::string_view before = code.substr(0, token->offset);
      const size_t token_end = token->offset + token->name.size();
      Prepend(code.substr(token_end, end - token_end));
      end = token->offset;
      if (!before.empty() && before.back() == kBindingMark) {
        Prepend(Bind(token->name));
        --end;
      } else if (carried_.contains(token->name) &&
                 absl::StartsWith(code.substr(token_end), " = ")) {
        Prepend(token->name);
      } else {
        const bool borrowed = IsBorrow(before, code.substr(token_end));
        Prepend(Use(token->name, borrowed));
        // A field that is a parameter is a reference already.
        if (borrowed && absl::EndsWith(before, "&") &&
            program_.FindField(token->name) &&
            !own_fields_.contains(token->name)) {
          --end;
        }
      }
    }
    Prepend(code.substr(0, end));
  }

  // Whether a use, between the text `before` and `after`, leaves the value in
  // place. "&x" does; "&x.relu()" borrows the result and consumes x.
  static bool IsBorrow(absl::string_view before, absl::string_view after) {
    constexpr absl::string_view kBorrowers[] = {
        ".dims()", ".shape()", ".device()", ".len()", ".push(", "["};
    return (absl::EndsWith(before, "&") && !absl::StartsWith(after, ".")) ||
           absl::c_any_of(kBorrowers, [&](absl::string_view start) {
             return absl::StartsWith(after, start);
           });
  }

  std::string Use(absl::string_view name, bool borrowed) {
    if (own_fields_.contains(name)) return absl::StrCat("self.", name);
    const bool is_last = read_later_.emplace(name).second;
    const auto found = program_.variables.find(name);
    // A use inside a loop runs again, so it cannot move a variable that was
    // bound outside the loop. Names that are no variables are left alone.
    const bool moves = found == program_.variables.end() ||
                       found->second.is_copy || borrowed ||
                       (is_last && (found->second.loop_depth == loop_depth_ ||
                                    carried_.contains(name)));
    return absl::StrCat(name, moves ? "" : ".clone()");
  }

  const Program& program_;
  const NameSet& own_fields_;
  NameSet read_later_;
  NameSet carried_;
  int loop_depth_ = 0;
  // The text so far, from its last character to its first.
  std::string reversed_;
};

}  // namespace

void ForEachBareName(absl::string_view code,
                     absl::FunctionRef<void(absl::string_view)> visit) {
  for (const Token& token : Tokenize(code)) {
    if (token.after == Token::After::kNothing) visit(token.name);
  }
}

void ForEachName(const Statement& statement,
                 absl::FunctionRef<void(absl::string_view)> visit) {
  ForEachBareName(statement.code, visit);
  for (const Block& block : statement.blocks) {
    for (const Statement& inner : block.statements) ForEachName(inner, visit);
    ForEachBareName(block.ending, visit);
  }
}

uint64_t WorkingBytes(const Block& block) {
  uint64_t bytes = kWorkingBytesPerCharacter * block.ending.size();
  for (const Statement& statement : block.statements)
    bytes += WorkingBytes(statement);
  return bytes;
}

uint64_t WorkingBytes(const Statement& statement) {
  uint64_t bytes = kWorkingBytesPerCharacter * statement.code.size() +
                   kWorkingBytesPerName * statement.names.size();
  for (const Block& block : statement.blocks) bytes += WorkingBytes(block);
  return bytes;
}

void RemoveUnread(Block& block) {
  NameSet read;
  RemoveUnread(block, read);
}

std::string WriteForward(const Program& program, const Function& forward,
                         const NameSet& own_fields) {
  BackwardWriter writer(program, own_fields);
  writer.Write(forward.body);
  std::string text = "pub fn forward(&self";
  for (const std::string& name : forward.parameters) {
    const Field* field = program.FindField(name);
    absl::StrAppend(
        &text, ", ", writer.Bind(name), ": ",
        field ? ReferenceTo(field->type) : program.variables.at(name).type);
  }
  absl::StrAppend(&text, ")");
  if (!forward.result_types.empty()) {
    absl::StrAppend(&text, " -> ", Tuple(forward.result_types));
  }
  return absl::StrCat(text, " {\n", writer.Text(), "}\n");
}

}  // namespace loadstone::burn
