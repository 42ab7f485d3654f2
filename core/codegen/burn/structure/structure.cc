#include "core/codegen/burn/structure/structure.h"

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/codegen/burn/block_writer.h"
#include "core/codegen/burn/partition.h"
#include "core/codegen/burn/structure/assembly.h"
#include "core/codegen/burn/structure/grouping.h"
#include "core/codegen/burn/structure/identifiers.h"
#include "core/codegen/burn/structure/ordering.h"
#include "core/codegen/burn/structure/repeats.h"
#include "core/codegen/burn/structure/signature.h"
#include "core/codegen/burn/structure/variable_names.h"
#include "core/tensor/data_type.h"

namespace loadstone::burn {

namespace {

// Drops each `let a = b`, and each reading of extents that its block has read
// before. What read `a` then reads `b`, which `originals` notes.
absl::Status RemoveAliases(const Program& program, Block& block,
                           Spellings& originals, const Context& context) {
  Spellings readings_of_extents;
  for (Statement& statement : std::exchange(block.statements, {})) {
    RETURN_IF_ERROR(context.Check());
    statement.code = Rename(statement.code, originals);
    for (Block& inner : statement.blocks) {
      RETURN_IF_ERROR(RemoveAliases(program, inner, originals, context));
    }
    const bool is_single = statement.names.size() == 1;
    if (is_single && statement.node && statement.node->op() == "Shape" &&
        absl::StrContains(statement.code, ".dims()")) {
      const auto [earlier, added] =
          readings_of_extents.try_emplace(statement.code, statement.names[0]);
      if (!added) statement.code = earlier->second;
    }
    if (is_single && program.variables.contains(statement.code)) {
      originals[statement.names[0]] = statement.code;
    } else {
      block.statements.push_back(std::move(statement));
    }
  }
  block.ending = Rename(block.ending, originals);
  return absl::OkStatus();
}

// Gives each output that may be an item of a list, and is only an expression of
// a variable, a statement right after that variable's. So a layer rounds its
// own cache to 16 bits, and a loop can collect the results.
void BindListedOutputs(Program& program) {
  absl::flat_hash_map<std::string, std::vector<Port*>> ports_by_source;
  for (Port& port : program.outputs) {
    if (!port.is_tensor || !IsHalf(port.dtype) ||
        program.variables.contains(port.code) ||
        ListNameOf(port, program.outputs.size()).empty()) {
      continue;
    }
    ports_by_source[port.code.substr(0, port.code.find('.'))].push_back(&port);
  }
  std::vector<Statement>& statements = program.forward.body.statements;
  for (Statement& statement : std::exchange(statements, {})) {
    const bool is_prologue = statements.size() < program.prologue_size;
    const graph::Node* const node = statement.node;
    const std::vector<std::string> names = statement.names;
    statements.push_back(std::move(statement));
    if (is_prologue) continue;
    for (const std::string& name : names) {
      const auto ports = ports_by_source.find(name);
      if (ports == ports_by_source.end()) continue;
      const std::string rounded = name + "_rounded";
      const Port& first = *ports->second[0];
      program.variables[rounded] = {first.type};
      statements.push_back(
          {.names = {rounded}, .code = first.code, .node = node});
      for (Port* port : ports->second) port->code = rounded;
    }
  }
}

// "layers.0" is a "layer".
std::string ModuleKind(const Scope& scope) {
  absl::string_view name = scope.name;
  if (scope.index && !absl::EndsWith(name, "ss")) {
    name = absl::StripSuffix(name, "s");
  }
  return Identifier(name, "block");
}

class Structurer {
 public:
  Structurer(const graph::Model& model, Program& program,
             const Context& context)
      : model_(model),
        context_(context),
        assembly_(program),
        signature_(assembly_) {}

  absl::StatusOr<std::vector<Module>> Run() {
    Program& program = assembly_.program;
    std::vector<Statement> statements =
        std::move(program.forward.body.statements);
    const auto body = absl::MakeSpan(statements).subspan(program.prologue_size);
    ASSIGN_OR_RETURN(std::vector<ScopeId> scopes,
                     assembly_.scopes.OfStatements(model_, body, context_));
    MoveCastsToReaders(body, scopes);
    std::vector<Step> steps;
    steps.reserve(body.size());
    for (size_t i = 0; i < body.size(); ++i) {
      RETURN_IF_ERROR(context_.Check());
      steps.push_back(assembly_.Enter(std::move(body[i]), scopes[i]));
      for (const std::string& name : steps[i].reads) {
        RETURN_IF_ERROR(context_.Check());
        PlaceField(name, scopes[i], steps[i].statement.node);
      }
    }
    for (const Port& port : program.outputs) {
      RETURN_IF_ERROR(context_.Check());
      ForEachBareName(port.code, [&](absl::string_view name) {
        PlaceField(name, kRootScope, nullptr);
      });
    }
    ChooseModules(steps);
    ASSIGN_OR_RETURN(steps, Arrange(kRootScope, std::move(steps)));
    statements.resize(program.prologue_size);
    RETURN_IF_ERROR(FinishModel(std::move(statements), std::move(steps)));
    return std::move(assembly_.modules);
  }

 private:
  // A converter to F16 casts each input in a node of no scope. The cast of an
  // item of a list belongs to the layer that is the first to read it.
  void MoveCastsToReaders(absl::Span<const Statement> body,
                          std::vector<ScopeId>& scopes) const {
    absl::flat_hash_map<absl::string_view, size_t> unread_casts;
    for (size_t i = 0; i < body.size(); ++i) {
      const graph::Node* const node = body[i].node;
      // All layers may need the extents of the first one's cache.
      if (node == nullptr || node->op() == "Shape") continue;
      ForEachName(body[i], [&](absl::string_view name) {
        if (const auto cast = unread_casts.extract(name)) {
          scopes[cast.mapped()] = scopes[i];
        } else if (node->op() == "Cast" && !body[i].names.empty() &&
                   signature_.FindInput(name)) {
          unread_casts[body[i].names[0]] = i;
        }
      });
    }
  }

  // Notes that `node`, of `scope`, reads `name`, which may be a field.
  void PlaceField(absl::string_view name, ScopeId scope,
                  const graph::Node* node) {
    const Field* field = assembly_.program.FindField(name);
    if (field == nullptr) return;
    const auto [entry, added] = assembly_.places.try_emplace(name);
    FieldPlace& place = entry->second;
    ScopeTree& scopes = assembly_.scopes;
    const ScopeId owner =
        added ? scope : scopes.CommonAncestor(place.owner, scope);
    if (std::exchange(place.owner, owner) == owner && !added) return;
    if (absl::StartsWith(field->type, "Param<")) {
      place.kind = "constant";
      const auto own = scopes.OfWeight(field->original_name, owner);
      place.path = own ? *own : scopes.Child(owner, {place.kind});
    } else if (added) {
      place.kind = Identifier(field->type, "layer");
      // A layer with no scope of its own may still have a name.
      const bool is_named =
          scope == kRootScope && node != nullptr &&
          !absl::StrContains(node->original_name, '/') &&
          !absl::StrContains(node->original_name, node->op_type);
      place.path = is_named
                       ? scopes.Child(scope, {SnakeCase(node->original_name)})
                       : scope;
    }
  }

  // A scope becomes a module if it has two fields with weights. But one that is
  // no item of a list is opened if it is all that its parent has, or if a loop
  // over an input or output list may lie in it.
  void ChooseModules(absl::Span<const Step> steps) {
    const ScopeTree& scopes = assembly_.scopes;
    std::vector<int> weights(scopes.size());
    for (const auto& [name, place] : assembly_.places) {
      weights[place.owner] += !assembly_.field(name).weights.empty();
    }
    for (ScopeId id = scopes.size(); id-- > 1;) {
      weights[scopes[id].parent] += weights[id];
    }
    assembly_.is_opened.resize(scopes.size());
    const auto is_input = [&](const auto& n) {
      return signature_.FindInput(n);
    };
    const auto is_output = [&](const auto& n) {
      return signature_.FindOutput(n);
    };
    for (const Step& step : steps) {
      if (absl::c_none_of(step.reads, is_input) &&
          absl::c_none_of(step.statement.names, is_output)) {
        continue;
      }
      for (const ScopeId id : scopes.Path(kRootScope, step.scope)) {
        if (scopes[id].index) break;
        assembly_.is_opened[id] = weights[id] > 1;
      }
    }
    is_module_.resize(scopes.size());
    for (ScopeId id = 1; id < scopes.size(); ++id) {
      if (weights[id] < 2) continue;
      if (!scopes[id].index && weights[id] == weights[scopes[id].parent]) {
        assembly_.is_opened[id] = true;
      }
      is_module_[id] = !assembly_.is_opened[id];
    }
  }

  // Returns the steps of the module `scope`, once its submodules are made.
  absl::StatusOr<std::vector<Step>> Arrange(ScopeId scope,
                                            std::vector<Step> steps) {
    // Grouping, rolling and cutting each make a new list of the steps.
    RETURN_IF_ERROR(ExpectMemory(4 * steps.size() * sizeof(Step), context_));
    ASSIGN_OR_RETURN(
        std::vector<StepGroup> groups,
        GroupByScope(assembly_, scope, std::move(steps), is_module_, context_));
    std::vector<Step> own;
    own.reserve(groups.size());
    for (StepGroup& group : std::exchange(groups, {})) {
      if (!group.scope) {
        own.push_back(std::move(group.steps[0]));
        continue;
      }
      ASSIGN_OR_RETURN(std::vector<Step> inner,
                       Arrange(*group.scope, std::move(group.steps)));
      ASSIGN_OR_RETURN(
          own.emplace_back(),
          Outline(*group.scope, ModuleKind(assembly_.scopes[*group.scope]),
                  std::move(inner)));
    }
    const bool is_model = scope == kRootScope;
    own = RollRepeats(assembly_, is_model ? &signature_ : nullptr,
                      std::move(own));
    if (!is_model) own = InOrderOfUse(std::move(own));
    return CutIfLong(scope, std::move(own));
  }

  absl::StatusOr<Step> Outline(ScopeId scope, absl::string_view name,
                               std::vector<Step> steps) {
    uint64_t bytes = 0;
    for (const Step& step : steps) bytes += WorkingBytes(step.statement);
    RETURN_IF_ERROR(ExpectMemory(bytes, context_));
    return assembly_.Outline(scope, name, std::move(steps));
  }

  absl::StatusOr<std::vector<Step>> CutIfLong(ScopeId scope,
                                              std::vector<Step> steps) {
    Block block;
    block.statements.reserve(steps.size());
    for (Step& step : steps) {
      block.statements.push_back(std::move(step.statement));
    }
    const std::vector<size_t> cuts = ChooseCuts(block, 0);
    for (size_t i = 0; i < steps.size(); ++i) {
      steps[i].statement = std::move(block.statements[i]);
    }
    if (cuts.empty()) return steps;
    std::vector<Step> calls;
    auto start = std::make_move_iterator(steps.begin());
    for (const size_t cut : cuts) {
      const auto end = std::make_move_iterator(steps.begin() + cut);
      const std::string name = absl::StrCat("part", calls.size() + 1);
      ASSIGN_OR_RETURN(calls.emplace_back(),
                       Outline(scope, name, {std::exchange(start, end), end}));
    }
    return calls;
  }

  absl::Status FinishModel(std::vector<Statement> prologue,
                           std::vector<Step> steps) {
    Program& program = assembly_.program;
    Module& model = assembly_.modules[0];
    model.type = "Model";
    signature_.Open(std::move(prologue), model.forward);
    Block& body = model.forward.body;
    program.prologue_size = body.statements.size();
    std::vector<std::string> fields;
    NameSet seen;
    const auto note = [&](absl::string_view name) {
      if (program.FindField(name) && seen.emplace(name).second) {
        fields.emplace_back(name);
      }
    };
    for (Step& step : steps) {
      absl::c_for_each(step.reads, note);
      body.statements.push_back(std::move(step.statement));
    }
    ForEachBareName(body.ending, note);
    model.weights = assembly_.Adopt(model, kRootScope, fields);
    uint64_t bytes = 0;
    for (const Module& module : assembly_.modules) {
      bytes += WorkingBytes(module.forward.body);
    }
    RETURN_IF_ERROR(ExpectMemory(bytes, context_));
    NameVariables(assembly_);
    program.documentation = signature_.Documentation(model.spellings);
    program.declarations = signature_.Declarations();
    return absl::OkStatus();
  }

  const graph::Model& model_;
  const Context& context_;
  Assembly assembly_;
  Signature signature_;
  // By scope.
  std::vector<bool> is_module_;
};

}  // namespace

absl::StatusOr<std::vector<Module>> Structure(const graph::Model& model,
                                              Program& program,
                                              const Context& context) {
  Spellings originals;
  RETURN_IF_ERROR(
      RemoveAliases(program, program.forward.body, originals, context));
  for (Port& port : program.outputs) port.code = Rename(port.code, originals);
  BindListedOutputs(program);
  return Structurer(model, program, context).Run();
}

}  // namespace loadstone::burn
