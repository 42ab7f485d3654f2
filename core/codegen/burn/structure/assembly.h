#ifndef LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_ASSEMBLY_H_
#define LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_ASSEMBLY_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/codegen/burn/program.h"
#include "core/codegen/burn/structure/identifiers.h"
#include "core/codegen/burn/structure/scopes.h"

namespace loadstone::burn {

// A statement of the function that is being taken apart.
struct Step {
  // Whether it calls the module in `field` with `arguments`.
  bool is_call() const { return !field.empty(); }

  Statement statement;
  ScopeId scope = kRootScope;
  // The variables and fields from outside it that it reads, each once.
  std::vector<std::string> reads;
  std::string field;
  std::vector<std::string> arguments;
};

// Where a field stood in the model.
struct FieldPlace {
  // What it is named for.
  ScopeId path = kRootScope;
  // The innermost scope that has all its readers.
  ScopeId owner = kRootScope;
  // Its name if the path gives none, such as "linear".
  std::string kind;
  // For a module or a list of them, its place in Assembly::modules.
  std::optional<size_t> module;
};

// The modules of a crate, while they are being made from the inside out. It
// counts the readers of each name, which tells what a run of steps must be
// given and must return.
class Assembly {
 public:
  explicit Assembly(Program& program);

  // A name that nothing in the program has.
  std::string NewName(absl::string_view kind);
  // From here on, steps that mention `name` count as its readers.
  void Track(absl::string_view name) { readers_.try_emplace(name, 0); }
  int readers(absl::string_view name) const { return readers_.at(name); }
  // A step counts as a reader from Enter() to Withdraw().
  Step Enter(Statement statement, ScopeId scope);
  void Withdraw(const Step& step);

  // Makes `steps` the `forward` of a module for `scope`, and returns the step
  // that calls it. Fields that nothing else reads move into it. Modules with
  // the same source share one type, which is named after `name`.
  Step Outline(ScopeId scope, absl::string_view name, std::vector<Step> steps);
  // Gives `module`, of `scope`, these fields and their names. Returns their
  // weights, each with its path from there.
  std::vector<Weight> Adopt(Module& module, ScopeId scope,
                            absl::Span<const std::string> fields);
  // Returns the name of a new field.
  std::string AddField(Field field, FieldPlace place);
  Field& field(absl::string_view name);

  Program& program;
  ScopeTree scopes;
  TypeNames types;
  // The first is the model.
  std::vector<Module> modules{1};
  absl::flat_hash_map<std::string, FieldPlace> places;
  // By scope. One that has several weights and yet is no module lends its name
  // to a field only if that is needed to tell two apart.
  std::vector<bool> is_opened;
  // The names that variables should have, where their statements cannot tell.
  Spellings hints;

 private:
  std::string FieldName(const FieldPlace& place, ScopeId scope,
                        bool in_full) const;
  // The source of `module` but for the names of its variables.
  std::string Fingerprint(const Module& module) const;

  absl::flat_hash_map<std::string, int> readers_;
  absl::flat_hash_map<std::string, size_t> module_by_fingerprint_;
  size_t name_count_ = 0;
};

// "field.forward(a, &shared)".
std::string CallCode(const Program& program, absl::string_view callee,
                     absl::Span<const std::string> arguments);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_ASSEMBLY_H_
