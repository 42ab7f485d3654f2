#include "core/codegen/burn/interface.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "core/base/text.h"
#include "core/codegen/burn/block_writer.h"

namespace loadstone::burn {

namespace {

// An input or output, for forward's comment.
std::string Description(absl::string_view original_name,
                        const graph::Type& type) {
  return Code("$0: $1", CommentText(original_name),
              CommentText(graph::TypeText(type)));
}

// Folding has relied on the extents that the model fixes, so others would give
// wrong numbers. The cast lets callers pass their backend's default type.
void PrepareInput(const Term& input, Translator& translator) {
  std::vector<std::string> fixed;
  fixed.reserve(input.dims.size());
  for (const int64_t extent : input.dims) {
    fixed.push_back(extent >= 0 ? Code("Some($0)", extent) : "None");
  }
  if (absl::c_count(fixed, "None") < input.rank()) {
    translator.Append({.code = Code("ops::expect_dims(\"$0\", $0.dims(), $1)",
                                    input, fixed)});
  }
  if (input.is_bool()) return;
  translator.Append(
      {.names = {input.code},
       .code = Code("$0.cast($1)", input, BurnDType(input.dtype))});
}

void DeclareInputs(const graph::NormalizedModel& normalized,
                   Translator& translator) {
  Program& program = translator.program();
  const absl::flat_hash_set<graph::ValueId> unused(
      normalized.unused_inputs.begin(), normalized.unused_inputs.end());
  std::string device = "&self.device";
  std::vector<Term> tensors;
  for (const graph::ValueId id : normalized.declared_inputs) {
    const graph::Value& value = normalized.model.values[id];
    std::optional<Term> type = translator.InferredType(id);
    if (!type) {
      // No parameter can stand for it, and none is needed.
      if (unused.contains(id)) continue;
      translator.Refuse({value.name, value.original_name, "",
                         "this input " + WhyUntyped(value.type)});
      continue;
    }
    type->on_host = type->rank() == 0;
    const Term input =
        translator.Declare(translator.ClaimName("input", value.name), *type);
    translator.Define(id, input);
    program.forward.parameters.push_back(input.code);
    program.documentation.push_back(Code(
        "- `$0` is $1", input, Description(value.original_name, value.type)));
    if (!input.on_host) tensors.push_back(input);
  }
  // An input's device stays right when the model is moved to another.
  if (!tensors.empty()) device = Code("&$0.device()", tensors[0]);
  program.variables["device"] = {"&B::Device", true};
  translator.Append({.names = {"device"}, .code = device});
  for (const Term& input : tensors) PrepareInput(input, translator);
}

std::string Results(Translator& translator) {
  const graph::Model& model = translator.model();
  Program& program = translator.program();
  const bool refused_before = !translator.refusals().empty();
  std::vector<std::string> results;
  for (size_t i = 0; i < model.main().outputs.size(); ++i) {
    const graph::ValueId id = model.main().outputs[i];
    const std::optional<Term> term = translator.TermOf(id);
    if (!term) {
      if (refused_before && !model.FindConstant(id)) continue;
      translator.Refuse({model.values[id].name, model.output_names[i], "",
                         "this output " + WhyUntyped(model.TypeOf(id))});
      continue;
    }
    const Term result =
        term->rank() == 0 ? OnHost(*term, term->dtype) : OnDevice(*term);
    results.push_back(result.code);
    program.forward.result_types.push_back(RustType(result));
    program.documentation.push_back(
        "- " +
        Description(model.output_names[i], model.values[id].shown_type()));
  }
  return results.empty() ? "" : Tuple(results);
}

// Whether `statement` was made by DeclareInputs().
bool IsPrologue(const Statement& statement) {
  return statement.names.empty() || statement.names[0] == "device" ||
         absl::StartsWith(statement.names[0], "input");
}

}  // namespace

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
  RemoveUnread(body);
  program.prologue_size = absl::c_find_if_not(body.statements, IsPrologue) -
                          body.statements.begin();
}

}  // namespace loadstone::burn
