#include "core/codegen/burn/respell.h"

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "core/codegen/burn/rust_text.h"

namespace loadstone::burn {

namespace {

constexpr size_t kRustfmtWidth = 100;

// Takes the punctuation that belongs to a `B` off the text around it.
void DropAroundBackend(absl::string_view& before, absl::string_view& after) {
  if (absl::ConsumePrefix(&after, "::")) return;
  absl::ConsumePrefix(&after, ": Backend");
  if (absl::ConsumePrefix(&after, ", ")) return;
  if (absl::ConsumeSuffix(&before, ", ")) return;
  absl::ConsumeSuffix(&before, "<");
  absl::ConsumeSuffix(&before, "::");
  absl::ConsumePrefix(&after, ">");
}

void RespellBlock(Block& block, Target target) {
  for (Statement& statement : block.statements) {
    statement.code = Respell(statement.code, target);
    for (Block& inner : statement.blocks) RespellBlock(inner, target);
  }
  block.ending = Respell(block.ending, target);
}

// Puts each signature that has a parameter to a line on one line, if it fits.
std::string JoinSignatures(absl::string_view item) {
  const std::vector<absl::string_view> lines = absl::StrSplit(item, '\n');
  std::vector<std::string> result;
  for (size_t i = 0; i < lines.size(); ++i) {
    result.emplace_back(lines[i]);
    if (!absl::StrContains(lines[i], "fn ") || !absl::EndsWith(lines[i], "(")) {
      continue;
    }
    std::vector<absl::string_view> parameters;
    size_t last = i + 1;
    for (; absl::EndsWith(lines[last], ","); ++last) {
      parameters.push_back(
          absl::StripSuffix(absl::StripAsciiWhitespace(lines[last]), ","));
    }
    const std::string joined =
        absl::StrCat(lines[i], absl::StrJoin(parameters, ", "),
                     absl::StripAsciiWhitespace(lines[last]));
    if (joined.size() > kRustfmtWidth) continue;
    result.back() = joined;
    i = last;
  }
  return absl::StrJoin(result, "\n");
}

}  // namespace

std::string Respell(absl::string_view code, Target target) {
  if (target == Target::kBurn021) return std::string(code);
  std::string result;
  size_t copied = 0;
  for (const Token& token : Tokenize(code)) {
    if (token.name != "B" || token.after != Token::After::kNothing) continue;
    absl::string_view before = code.substr(copied, token.offset - copied);
    absl::string_view after = code.substr(token.offset + 1);
    DropAroundBackend(before, after);
    absl::StrAppend(&result, before);
    copied = code.size() - after.size();
  }
  absl::StrAppend(&result, code.substr(copied));
  return result;
}

void Respell(Program& program, Target target) {
  if (target == Target::kBurn021) return;
  const auto respell = [&](std::string& code) { code = Respell(code, target); };
  RespellBlock(program.forward.body, target);
  for (std::string& type : program.forward.result_types) respell(type);
  for (auto& [name, variable] : program.variables) respell(variable.type);
  for (std::vector<Port>* ports : {&program.inputs, &program.outputs}) {
    for (Port& port : *ports) {
      respell(port.code);
      respell(port.type);
    }
  }
  for (Field& field : program.fields) {
    respell(field.type);
    respell(field.initializer);
  }
  for (CustomFunction& function : program.custom_functions) {
    respell(function.signature);
  }
}

std::string RespellHelper(absl::string_view item, Target target) {
  if (target == Target::kBurn021) return std::string(item);
  const std::string with_bounds = absl::StrReplaceAll(
      item, {{"BasicOps<B>", "Basic"},
             {"Numeric<B, Elem: Element>", "Numeric"},
             {"Parameter<Device = B::Device>", "Parameter"}});
  return JoinSignatures(Respell(with_bounds, target));
}

}  // namespace loadstone::burn
