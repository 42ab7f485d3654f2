#include "core/codegen/burn/interface.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "core/base/text.h"
#include "core/codegen/burn/block_writer.h"

namespace loadstone::burn {

namespace {

Port PortOf(const std::string& original_name, const graph::Type& type,
            const Term& term) {
  return {original_name,  CommentText(graph::TypeText(type)), term.code,
          RustType(term), !term.on_host && !term.is_sequence, term.dtype,
          term.dims};
}

// Why `forward` cannot take a value of `type`; empty if it can.
std::string WhyNotInSignature(const graph::Type& type) {
  const graph::Type& tensor = type.element ? *type.element : type;
  const std::string why = WhyUntyped(type);
  if (why.empty()) {
    return !type.is_tensor() && tensor.rank() == 0
               ? "is a sequence of scalars; give them an axis"
               : "";
  }
  const bool lacks_only_rank = IsBurnType(tensor.dtype) && !tensor.dims &&
                               type.kind != graph::Type::Kind::kOptional &&
                               type.kind != graph::Type::Kind::kMap;
  return lacks_only_rank ? why + "; declare its shape in the model" : why;
}

void DeclareInputs(const graph::NormalizedModel& normalized,
                   Translator& translator) {
  Program& program = translator.program();
  const absl::flat_hash_set<graph::ValueId> unused(
      normalized.unused_inputs.begin(), normalized.unused_inputs.end());
  std::string device = "&self.device";
  std::vector<std::pair<graph::ValueId, Term>> tensors;
  for (const graph::ValueId id : normalized.declared_inputs) {
    if (!translator.MayContinue()) return;
    const graph::Value& value = normalized.model.values[id];
    const std::string why = WhyNotInSignature(value.type);
    // Of the inputs that nothing reads, only tensors become parameters.
    if (unused.contains(id) && (!why.empty() || !value.type.is_tensor()))
      continue;
    if (!why.empty()) {
      translator.Refuse(
          {value.name, value.original_name, "", "this input " + why});
      continue;
    }
    std::optional<Term> type = translator.InferredType(id);
    type->on_host = type->rank() == 0;
    const Term input =
        translator.Declare(translator.ClaimName("input", value.name), *type);
    translator.Define(id, input);
    program.forward.parameters.push_back(input.code);
    program.inputs.push_back(PortOf(value.original_name, value.type, input));
    program.documentation.push_back(
        Code("- `$0` is $1", input, Described(program.inputs.back())));
    if (!input.on_host) tensors.emplace_back(id, input);
  }
  // An input's device stays right when the model is moved to another.
  const auto first = absl::c_find_if(
      tensors, [](const auto& input) { return !input.second.is_sequence; });
  if (first != tensors.end()) device = Code("&$0.device()", first->second);
  program.variables[kDeviceVariable] = {"&B::Device", true};
  translator.Append({.names = {std::string(kDeviceVariable)}, .code = device});
  for (const auto& [id, input] : tensors) {
    if (!translator.MayContinue()) return;
    translator.Define(id, translator.Admit(input, input.code));
  }
}

std::string Results(Translator& translator) {
  const graph::Model& model = translator.model();
  Program& program = translator.program();
  std::vector<std::string> results;
  for (size_t i = 0; i < model.main().outputs.size(); ++i) {
    if (!translator.MayContinue()) return "";
    const graph::ValueId id = model.main().outputs[i];
    const std::optional<Term> term = translator.TermOf(id);
    if (!term) {
      if (translator.WasRefused(id)) continue;
      translator.Refuse({model.values[id].name, model.output_names[i], "",
                         "this output " + WhyUntyped(model.TypeOf(id))});
      continue;
    }
    if (term->is_sequence && term->rank() == 0) {
      translator.Refuse(
          {model.values[id].name, model.output_names[i], "",
           term->is_unranked
               ? "this output is always an empty sequence, which has no rank; "
                 "remove it"
               : "this output is a sequence of scalars; give them an axis"});
      continue;
    }
    const Term result = AtInterface(*term);
    results.push_back(result.code);
    program.forward.result_types.push_back(RustType(result));
    program.outputs.push_back(
        PortOf(model.output_names[i], model.values[id].shown_type(), result));
    program.documentation.push_back("- " + Described(program.outputs.back()));
  }
  return results.empty() ? "" : Tuple(results);
}

// Whether `statement` was made by DeclareInputs().
bool IsPrologue(const Statement& statement) {
  return statement.names.empty() || statement.names[0] == kDeviceVariable ||
         absl::StartsWith(statement.names[0], "input");
}

}  // namespace

std::string Described(const Port& port) {
  return Code("$0: $1", CommentText(port.original_name), port.description);
}

void TranslateModel(const graph::NormalizedModel& normalized,
                    Translator& translator) {
  Program& program = translator.program();
  translator.OpenBlock(/*repeats=*/false);
  program.documentation = {"Runs the model. Its inputs:", ""};
  DeclareInputs(normalized, translator);
  if (program.forward.parameters.empty()) {
    program.documentation = {"Runs the model."};
  }
  translator.Translate(graph::GraphId::kMain);
  program.documentation.insert(program.documentation.end(),
                               {"", "Its outputs:", ""});
  Block& body = program.forward.body;
  body = translator.CloseBlock(Results(translator));
  if (!translator.MayContinue(WorkingBytes(body))) return;
  RemoveUnread(body);
  program.prologue_size = absl::c_find_if_not(body.statements, IsPrologue) -
                          body.statements.begin();
}

}  // namespace loadstone::burn
