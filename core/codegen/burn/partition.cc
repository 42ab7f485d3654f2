#include "core/codegen/burn/partition.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/codegen/burn/block_writer.h"
#include "core/codegen/burn/rust_text.h"

namespace loadstone::burn {

namespace {

// Lengths in statements: the longest function that is left whole, and the
// bounds on a part.
constexpr size_t kMaxUncut = 200;
constexpr size_t kMinPart = 64;
constexpr size_t kMaxPart = 256;

// Where each name is last read. The block's ending counts as a last statement.
using LastReads = absl::flat_hash_map<std::string, size_t>;

LastReads FindLastReads(const Block& body) {
  LastReads last;
  size_t at = 0;
  const auto note = [&](absl::string_view name) { last[name] = at; };
  for (; at < body.statements.size(); ++at) {
    ForEachName(body.statements[at], note);
  }
  ForEachBareName(body.ending, note);
  return last;
}

// For each field, the module that holds it: the only part that reads it, 0
// (Model) if several do, or nothing if none does.
std::vector<std::optional<size_t>> FindOwners(const Program& program,
                                              absl::Span<const size_t> cuts) {
  std::vector<std::optional<size_t>> owners(program.fields.size());
  size_t reader = 0;
  const auto note = [&](absl::string_view name) {
    const auto found = program.field_index.find(name);
    if (found == program.field_index.end()) return;
    std::optional<size_t>& owner = owners[found->second];
    owner = owner.value_or(reader) == reader ? reader : 0;
  };
  const Block& body = program.forward.body;
  ForEachBareName(body.ending, note);
  for (size_t i = program.prologue_size; i < body.statements.size(); ++i) {
    if (!cuts.empty() && (reader == 0 || i == cuts[reader - 1])) ++reader;
    ForEachName(body.statements[i], note);
  }
  return owners;
}

// Gives `part`, which has its statements and fields, a signature, and returns
// the statement that calls it. `outer` names what Model can pass, and gains
// the part's results. `end` is where the part ended in the whole function.
Statement Connect(const Program& program, Module& part, size_t end,
                  const LastReads& last_reads, NameSet& outer) {
  Function& forward = part.forward;
  Statement call;
  std::vector<std::string> arguments;
  NameSet passed;
  for (const Statement& statement : forward.body.statements) {
    ForEachName(statement, [&](absl::string_view name) {
      if (!outer.contains(name) || !passed.emplace(name).second) return;
      forward.parameters.emplace_back(name);
      arguments.push_back(
          absl::StrCat(program.FindField(name) ? "&" : "", name));
    });
    for (const std::string& name : statement.names) {
      const auto last = last_reads.find(name);
      if (last == last_reads.end() || last->second < end) continue;
      call.names.push_back(name);
      forward.result_types.push_back(program.variables.at(name).type);
    }
  }
  forward.body.ending = Tuple(call.names);
  outer.insert(call.names.begin(), call.names.end());
  call.code =
      Code("self.$0.forward($1)", part.name, absl::StrJoin(arguments, ", "));
  return call;
}

// The weights of all `modules`, by their paths from Model.
std::vector<Weight> WeightsOf(const Program& program,
                              absl::Span<const Module> modules) {
  std::vector<Weight> weights;
  for (const Module& module : modules) {
    for (const size_t index : module.fields) {
      const Field& field = program.fields[index];
      for (Weight weight : field.weights) {
        weight.member = absl::StrCat(
            module.name, module.name.empty() ? "" : ".", field.name,
            weight.member.empty() ? "" : ".", weight.member);
        weights.push_back(std::move(weight));
      }
    }
  }
  return weights;
}

}  // namespace

std::vector<size_t> ChooseCuts(const Block& body, size_t start) {
  const size_t size = body.statements.size();
  if (size - start <= kMaxUncut) return {};
  const LastReads last_reads = FindLastReads(body);
  // live[i] counts the variables that are live just before statement i. Note
  // where each starts and stops being live, then take running sums.
  std::vector<int64_t> live(size + 2);
  for (size_t i = 0; i < size; ++i) {
    for (const std::string& name : body.statements[i].names) {
      const auto last = last_reads.find(name);
      if (last == last_reads.end()) continue;
      ++live[i + 1];
      --live[last->second + 1];
    }
  }
  for (size_t i = 1; i < live.size(); ++i) live[i] += live[i - 1];

  std::vector<size_t> cuts;
  while (size - start > kMaxUncut) {
    const size_t furthest = std::min(start + kMaxPart, size - kMinPart);
    size_t best = start + kMinPart;
    for (size_t cut = best; cut <= furthest; ++cut) {
      if (live[cut] <= live[best]) best = cut;
    }
    cuts.push_back(start = best);
  }
  cuts.push_back(size);
  return cuts;
}

std::vector<Module> Partition(Program& program) {
  const LastReads last_reads = FindLastReads(program.forward.body);
  const std::vector<size_t> cuts =
      ChooseCuts(program.forward.body, program.prologue_size);
  std::vector<Module> modules(cuts.size() + 1);
  const std::vector<std::optional<size_t>> owners = FindOwners(program, cuts);
  for (size_t i = 0; i < owners.size(); ++i) {
    if (owners[i]) modules[*owners[i]].fields.push_back(i);
  }
  for (size_t i = 1; i < modules.size(); ++i) {
    modules[i].name = absl::StrCat("part", i);
    modules[i].type = absl::StrCat("Part", i);
  }
  Module& model = modules[0];
  model.type = "Model";
  model.weights = WeightsOf(program, modules);
  model.forward = std::move(program.forward);
  if (cuts.empty()) return modules;

  std::vector<Statement> all = std::exchange(model.forward.body.statements, {});
  NameSet outer(model.forward.parameters.begin(),
                model.forward.parameters.end());
  for (const size_t field : model.fields) {
    outer.insert(program.fields[field].name);
  }
  size_t next = 0;
  for (; next < program.prologue_size; ++next) {
    outer.insert(all[next].names.begin(), all[next].names.end());
    model.forward.body.statements.push_back(std::move(all[next]));
  }
  for (size_t i = 0; i < cuts.size(); ++i) {
    Module& part = modules[i + 1];
    for (; next < cuts[i]; ++next) {
      part.forward.body.statements.push_back(std::move(all[next]));
    }
    model.forward.body.statements.push_back(
        Connect(program, part, cuts[i], last_reads, outer));
  }
  return modules;
}

}  // namespace loadstone::burn
