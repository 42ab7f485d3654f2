#include "core/codegen/burn/structure/assembly.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/codegen/burn/block_writer.h"
#include "core/codegen/burn/rust_text.h"

namespace loadstone::burn {

Assembly::Assembly(Program& program) : program(program) {
  for (const Field& field : program.fields) Track(field.name);
  for (const std::string& name : program.forward.parameters) Track(name);
  for (const Statement& statement : program.forward.body.statements) {
    for (const std::string& name : statement.names) Track(name);
  }
}

std::string Assembly::NewName(absl::string_view kind) {
  return absl::StrCat(kind, "__", ++name_count_);
}

Step Assembly::Enter(Statement statement, ScopeId scope) {
  Step step{std::move(statement), scope};
  NameSet seen(step.statement.names.begin(), step.statement.names.end());
  ForEachName(step.statement, [&](absl::string_view name) {
    const auto found = readers_.find(name);
    if (found == readers_.end() || !seen.emplace(name).second) return;
    ++found->second;
    step.reads.emplace_back(name);
  });
  return step;
}

void Assembly::Withdraw(const Step& step) {
  for (const std::string& name : step.reads) --readers_.at(name);
}

Field& Assembly::field(absl::string_view name) {
  return program.fields[program.field_index.at(name)];
}

std::string Assembly::AddField(Field field, FieldPlace place) {
  field.name = NewName("field");
  Track(field.name);
  places[field.name] = std::move(place);
  program.field_index[field.name] = program.fields.size();
  return program.fields.emplace_back(std::move(field)).name;
}

Step Assembly::Outline(ScopeId scope, absl::string_view name,
                       std::vector<Step> steps) {
  for (const Step& step : steps) Withdraw(step);
  Module module;
  Function& forward = module.forward;
  std::vector<std::string> fields;
  std::vector<std::string> results;
  NameSet seen;
  for (Step& step : steps) {
    for (const std::string& read : step.reads) {
      if (!seen.insert(read).second) continue;
      const bool is_own = program.FindField(read) && readers(read) == 0;
      (is_own ? fields : forward.parameters).push_back(read);
    }
    for (const std::string& bound : step.statement.names) {
      seen.insert(bound);
      if (readers(bound) > 0) results.push_back(bound);
    }
    forward.body.statements.push_back(std::move(step.statement));
  }
  // What is computed last is the main result, and the rest are by-products.
  const std::vector<std::string>& last = forward.body.statements.back().names;
  const NameSet main(last.begin(), last.end());
  absl::c_stable_partition(
      results, [&](const std::string& each) { return main.contains(each); });
  absl::c_stable_partition(forward.parameters, [](const std::string& each) {
    return each != kDeviceVariable;
  });
  for (const std::string& result : results) {
    forward.result_types.push_back(program.variables.at(result).type);
  }
  if (!results.empty()) forward.body.ending = Tuple(results);
  std::vector<Weight> weights = Adopt(module, scope, fields);
  std::vector<std::string> arguments = forward.parameters;

  const auto [known, added] =
      module_by_fingerprint_.try_emplace(Fingerprint(module), modules.size());
  if (added) {
    module.type = types.Claim(
        name, Identifier(scopes[scopes[scope].parent].name, "inner"));
    module.scope = scopes.Text(scope);
    modules.push_back(std::move(module));
  }
  Module& shared = modules[known->second];
  ++shared.instances;
  std::string holder =
      AddField({.type = shared.type,
                .initializer = shared.type + "::new(device)",
                .weights = std::move(weights)},
               {scope, scope, std::string(name), known->second});
  Step call = Enter({.names = std::move(results),
                     .code = CallCode(program, holder, arguments)},
                    scope);
  call.field = std::move(holder);
  call.arguments = std::move(arguments);
  return call;
}

std::vector<Weight> Assembly::Adopt(Module& module, ScopeId scope,
                                    absl::Span<const std::string> fields) {
  absl::flat_hash_map<std::string, int> short_names;
  for (const std::string& name : fields) {
    ++short_names[FieldName(places.at(name), scope, /*in_full=*/false)];
  }
  NameTable table;
  // derive(Module) makes each field a variable, beside these parameters.
  table.Reserve(kDeviceVariable);
  table.Reserve("mapper");
  std::vector<Weight> weights;
  for (const std::string& name : fields) {
    const FieldPlace& place = places.at(name);
    std::string spelling = FieldName(place, scope, /*in_full=*/false);
    if (short_names[spelling] > 1) {
      spelling = FieldName(place, scope, /*in_full=*/true);
    }
    spelling = table.Claim(spelling);
    for (Weight& weight : std::exchange(field(name).weights, {})) {
      weight.member = absl::StrCat(spelling, weight.member.empty() ? "" : ".",
                                   weight.member);
      weights.push_back(std::move(weight));
    }
    module.fields.push_back(program.field_index.at(name));
    module.spellings[name] = std::move(spelling);
  }
  return weights;
}

std::string Assembly::FieldName(const FieldPlace& place, ScopeId scope,
                                bool in_full) const {
  std::vector<std::string> words;
  for (const ScopeId step : scopes.Path(scope, place.path)) {
    if (in_full || step >= is_opened.size() || !is_opened[step] ||
        step == place.path) {
      words.push_back(scopes[step].Label());
    }
  }
  return Identifier(absl::StrJoin(words, "_"), place.kind);
}

std::string Assembly::Fingerprint(const Module& module) const {
  std::string text;
  NameSet own_fields;
  for (const size_t index : module.fields) {
    const Field& own = program.fields[index];
    own_fields.insert(own.name);
    absl::StrAppend(&text, own.name, ": ", own.type, " = ", own.initializer,
                    "\n");
  }
  text += WriteForward(program, module.forward, own_fields);
  Spellings numbered = module.spellings;
  for (const Token& token : Tokenize(text)) {
    const absl::string_view name = absl::StripPrefix(token.name, "_");
    if (program.variables.contains(name) || program.FindField(name)) {
      numbered.try_emplace(name, absl::StrCat("$", numbered.size()));
    }
  }
  return Rename(text, numbered);
}

std::string CallCode(const Program& program, absl::string_view callee,
                     absl::Span<const std::string> arguments) {
  const auto pass = [&](std::string* out, const std::string& name) {
    absl::StrAppend(out, program.FindField(name) ? "&" : "", name);
  };
  return Code("$0.forward($1)", callee, absl::StrJoin(arguments, ", ", pass));
}

}  // namespace loadstone::burn
