#include "core/codegen/burn/structure/repeats.h"

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "core/codegen/burn/rust_text.h"

namespace loadstone::burn {

namespace {

// The calls of one Vec's items, as places among the steps.
using Run = std::vector<size_t>;

// The most values that layers may take in turns.
constexpr size_t kMaxPeriod = 8;

std::vector<Run> FindRuns(const Assembly& assembly,
                          absl::Span<const Step> steps) {
  std::map<std::tuple<ScopeId, std::string, int>, size_t> calls;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Scope& scope = assembly.scopes[steps[i].scope];
    if (steps[i].is_call() && scope.index) {
      calls[{scope.parent, scope.name, *scope.index}] = i;
    }
  }
  const auto continues = [&](const Step& before, const Step& step) {
    const Scope& a = assembly.scopes[before.scope];
    const Scope& b = assembly.scopes[step.scope];
    return a.parent == b.parent && a.name == b.name &&
           *a.index == *b.index - 1 &&
           assembly.places.at(before.field).module ==
               assembly.places.at(step.field).module;
  };
  std::vector<Run> runs;
  for (const auto& [key, i] : calls) {
    if (runs.empty() || !continues(steps[runs.back().back()], steps[i])) {
      runs.emplace_back();
    }
    runs.back().push_back(i);
  }
  std::erase_if(runs, [](const Run& run) { return run.size() < 2; });
  return runs;
}

// Returns the name of a field that holds the modules of `run`.
std::string AddList(Assembly& assembly, absl::Span<const Step> steps,
                    const Run& run) {
  const Field& first = assembly.field(steps[run[0]].field);
  Field list{.type = Code("Vec<$0>", first.type),
             .initializer = Code("(0..$0).map(|_| $1).collect()", run.size(),
                                 first.initializer)};
  for (size_t i = 0; i < run.size(); ++i) {
    for (Weight& weight :
         std::exchange(assembly.field(steps[run[i]].field).weights, {})) {
      weight.member = absl::StrCat(i, ".", weight.member);
      list.weights.push_back(std::move(weight));
    }
  }
  FieldPlace place = assembly.places.at(steps[run[0]].field);
  Scope scope = assembly.scopes[place.path];
  // The name warns that the items' numbers are not the model's.
  if (const int start = *std::exchange(scope.index, std::nullopt); start > 0) {
    absl::StrAppend(&scope.name, "_from_", start);
  }
  place.path = assembly.scopes.Child(scope.parent, scope);
  place.kind = "layers";
  return assembly.AddField(std::move(list), std::move(place));
}

// A loop that does what `calls` do, if there is one.
class LoopPlan {
 public:
  LoopPlan(Assembly& assembly, Signature* signature,
           absl::Span<const Step> calls)
      : assembly_(assembly),
        signature_(signature),
        calls_(calls),
        carried_to_(calls[0].statement.names.size()),
        collected_(carried_to_.size()) {}

  bool Find() {
    absl::flat_hash_map<absl::string_view, size_t> first_results;
    for (size_t r = 0; r < carried_to_.size(); ++r) {
      first_results[Result(0, r)] = r;
    }
    for (size_t a = 0; a < calls_[0].arguments.size(); ++a) {
      const auto fed = first_results.find(Argument(1, a));
      const auto is_carried = [&](size_t i) {
        return i == 0 || Argument(i, a) == Result(i - 1, fed->second);
      };
      zipped_.push_back(ListPlaceOf(
          [&](size_t i) { return signature_->FindInput(Argument(i, a)); }));
      periods_.push_back(1);
      if (fed != first_results.end() && ForAll(is_carried)) {
        carried_to_[fed->second] = a;
      } else if (zipped_[a] == nullptr) {
        periods_[a] = PeriodOf(a);
        if (periods_[a] == 0) return false;
      }
    }
    absl::flat_hash_map<const PortGroup*, size_t> member_counts;
    for (size_t r = 0; r < carried_to_.size(); ++r) {
      collected_[r] = ListPlaceOf(
          [&](size_t i) { return signature_->FindOutput(Result(i, r)); });
      if (collected_[r]) ++member_counts[collected_[r]->list];
      const int uses = carried_to_[r].has_value() + (collected_[r] != nullptr);
      if (!ForAll([&](size_t i) {
            return (carried_to_[r] && i + 1 == calls_.size()) ||
                   assembly_.readers(Result(i, r)) == uses;
          })) {
        return false;
      }
    }
    return absl::c_all_of(member_counts, [](const auto& entry) {
      return entry.second == entry.first->items[0].size();
    });
  }

  // For the calls' modules in the field `list`.
  Statement Write(const std::string& list) {
    Statement loop{.is_verbatim = true};
    Block body{.repeats = true};
    const std::string layer = Local("layer", "");
    std::string zips;
    std::string pattern = kBindingMark + layer;
    std::vector<std::string> arguments = calls_[0].arguments;
    absl::flat_hash_map<const PortGroup*, std::string> items;
    for (size_t a = 0; a < arguments.size(); ++a) {
      if (periods_[a] > 1) {
        std::vector<std::string> turns(periods_[a]);
        for (size_t i = 0; i < turns.size(); ++i) turns[i] = Argument(i, a);
        const std::string& type = assembly_.program.variables.at(turns[0]).type;
        arguments[a] = Local("alternating", type);
        zips += Code(".zip($0.into_iter().cycle())", turns);
        pattern = Code("($0, #$1)", pattern, arguments[a]);
      }
      if (zipped_[a] == nullptr) continue;
      const PortGroup& input = *zipped_[a]->list;
      std::string& item = items[&input];
      if (item.empty()) {
        // An item of "past_key_values" is "past".
        const size_t end = input.name.find('_');
        item = Local(
            end == std::string::npos ? "item" : input.name.substr(0, end), "");
        const size_t first = zipped_[a]->index;
        zips += Code(first == 0 ? ".zip($0)" : ".zip($0.into_iter().skip($1))",
                     input.variable, first);
        pattern = Code("($0, #$1)", pattern, item);
      }
      arguments[a] =
          input.members.empty()
              ? item
              : Code("$0.$1", item, input.labels[zipped_[a]->member]);
    }

    Statement call;
    std::vector<PortGroup*> outputs;
    absl::flat_hash_map<const PortGroup*, std::vector<std::string>> members;
    for (size_t r = 0; r < carried_to_.size(); ++r) {
      const std::string& last = Result(calls_.size() - 1, r);
      const ListPlace* place = collected_[r];
      const bool is_member = place && !place->list->members.empty();
      call.names.push_back(
          Local(is_member ? place->list->members[place->member] : "next",
                assembly_.program.variables.at(last).type));
      if (place) {
        std::vector<std::string>& item = members[place->list];
        if (item.empty()) outputs.push_back(place->list);
        item.resize(place->list->items[0].size());
        item[place->member] = call.names[r];
      }
      if (!carried_to_[r]) continue;
      // The state has the name of the last result, which later steps read.
      loop.code += Code("let mut #$0 = $1;\n", last,
                        std::exchange(arguments[*carried_to_[r]], last));
      loop.names.push_back(last);
      body.carried.push_back(last);
      body.ending += Code("$0 = $1;\n", last, call.names[r]);
    }
    for (PortGroup* output : outputs) {
      loop.names.push_back(
          signature_->Collect(*output, first_items_.at(output), calls_.size()));
      loop.code += Code("let mut #$0 = Vec::with_capacity($1.len());\n",
                        loop.names.back(), list);
      body.ending += Code("$0.push($1);\n", loop.names.back(),
                          output->Item(members[output]));
    }
    call.code = CallCode(assembly_.program, layer, arguments);
    if (outputs.empty() && body.carried.size() == 1) {
      body.ending = Code("$0 = $1;", body.carried[0], call.code);
    } else {
      body.statements.push_back(std::move(call));
      if (!body.ending.empty()) body.ending.pop_back();
    }
    loop.code += Code("for $0 in $1 {\n@}", pattern,
                      zips.empty() ? "&" + list : list + ".iter()" + zips);
    loop.blocks.push_back(std::move(body));
    return loop;
  }

 private:
  const std::string& Argument(size_t call, size_t a) const {
    return calls_[call].arguments[a];
  }
  const std::string& Result(size_t call, size_t r) const {
    return calls_[call].statement.names[r];
  }

  template <typename Predicate>
  bool ForAll(Predicate holds) const {
    for (size_t i = 0; i < calls_.size(); ++i) {
      if (!holds(i)) return false;
    }
    return true;
  }

  // After how many calls argument `a` repeats, if it is one variable or a few
  // in turns, as the masks of local and global attention are. Otherwise 0.
  size_t PeriodOf(size_t a) const {
    for (size_t period = 1; period < calls_.size() && period <= kMaxPeriod;
         ++period) {
      if (ForAll([&](size_t i) {
            return Argument(i, a) == Argument(i % period, a);
          })) {
        return period;
      }
      // A field is passed as a reference, which no list of turns holds.
      if (assembly_.program.FindField(Argument(0, a))) break;
    }
    return 0;
  }

  // The first call's place, if the calls have items of one list in a row. All
  // members of that list must start at the same item.
  template <typename PlaceOfCall>
  const ListPlace* ListPlaceOf(PlaceOfCall place_of) {
    const ListPlace* first = signature_ ? place_of(0) : nullptr;
    const auto is_own = [&](size_t i) {
      const ListPlace* place = place_of(i);
      return place && place->list == first->list &&
             place->index == first->index + i && place->member == first->member;
    };
    if (!first || !ForAll(is_own)) return nullptr;
    const auto entry =
        first_items_.try_emplace(first->list, first->index).first;
    return entry->second == first->index ? first : nullptr;
  }

  // A variable of the loop's body. One without a type is never cloned.
  std::string Local(absl::string_view hint, const std::string& type) {
    std::string name = assembly_.NewName("local");
    assembly_.program.variables[name] = {
        type, /*is_copy=*/!absl::StrContains(type, "Tensor"), /*loop_depth=*/1};
    assembly_.hints[name] = Identifier(hint, "item");
    return name;
  }

  Assembly& assembly_;
  Signature* const signature_;
  const absl::Span<const Step> calls_;
  // By argument.
  std::vector<const ListPlace*> zipped_;
  std::vector<size_t> periods_;
  // By result: the argument that it becomes, and its place in an output list.
  std::vector<std::optional<size_t>> carried_to_;
  std::vector<const ListPlace*> collected_;
  // By list, the item of the first call.
  absl::flat_hash_map<const PortGroup*, size_t> first_items_;
};

}  // namespace

std::vector<Step> RollRepeats(Assembly& assembly, Signature* signature,
                              std::vector<Step> steps) {
  std::vector<bool> is_rolled(steps.size());
  for (const Run& run : FindRuns(assembly, steps)) {
    const std::string list = AddList(assembly, steps, run);
    std::optional<Statement> loop;
    if (absl::c_is_sorted(run) && run.back() - run[0] < run.size()) {
      LoopPlan plan(assembly, signature,
                    absl::MakeSpan(steps).subspan(run[0], run.size()));
      if (plan.Find()) loop = plan.Write(list);
    }
    for (size_t i = 0; i < run.size(); ++i) {
      Step& step = steps[run[i]];
      assembly.Withdraw(step);
      is_rolled[run[i]] = loop && i > 0;
      if (is_rolled[run[i]]) continue;
      step.statement.code =
          CallCode(assembly.program, Code("$0[$1]", list, i), step.arguments);
      step = assembly.Enter(loop.value_or(step.statement), step.scope);
    }
  }
  std::vector<Step> kept;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!is_rolled[i]) kept.push_back(std::move(steps[i]));
  }
  return kept;
}

}  // namespace loadstone::burn
