#include "core/codegen/burn/structure/signature.h"

#include <cstddef>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/codegen/burn/block_writer.h"
#include "core/codegen/burn/interface.h"
#include "core/codegen/burn/rust_text.h"

namespace loadstone::burn {

namespace {

constexpr size_t kMostPositional = 4;
constexpr size_t kMostDigits = 9;

// A name cut at its first word that is a number.
struct NumberedName {
  absl::string_view list;
  size_t index;
  absl::string_view member;
};

std::optional<NumberedName> CutAtNumber(absl::string_view name) {
  for (const absl::string_view word :
       absl::StrSplit(name, absl::ByAnyChar("._/"), absl::SkipEmpty())) {
    size_t index = 0;
    if (word.data() != name.data() && word.size() <= kMostDigits &&
        absl::c_all_of(word, absl::ascii_isdigit) &&
        absl::SimpleAtoi(word, &index)) {
      const size_t at = word.data() - name.data();
      return NumberedName{name.substr(0, at), index,
                          name.substr(at + word.size())};
    }
  }
  return std::nullopt;
}

// Nothing unless `ports` are numbered from 0, and each number has the same
// members, which are tensors of the same types in Rust and, for inputs, in
// ONNX.
std::optional<PortGroup> AsList(absl::Span<const Port* const> ports,
                                bool are_inputs) {
  std::map<size_t, std::vector<const Port*>> items;
  for (const Port* port : ports) {
    if (!port->is_tensor) return std::nullopt;
    items[CutAtNumber(port->original_name)->index].push_back(port);
  }
  if (items.size() < 2 || items.rbegin()->first != items.size() - 1) {
    return std::nullopt;
  }
  const auto member = [](const Port* port) {
    return CutAtNumber(port->original_name)->member;
  };
  const auto are_alike = [&](const Port* a, const Port* b) {
    return member(a) == member(b) && a->type == b->type &&
           (!are_inputs || a->dtype == b->dtype);
  };
  PortGroup list;
  for (const auto& [index, item] : items) {
    if (!absl::c_equal(item, items[0], are_alike)) return std::nullopt;
    list.items.push_back(item);
    list.has_equal_extents &= absl::c_equal(
        item, items[0],
        [](const Port* a, const Port* b) { return a->dims == b->dims; });
  }
  if (items[0].size() == 1 && member(ports[0]).empty()) return list;
  NameTable table;
  for (const Port* port : items[0]) {
    list.members.push_back(table.Claim(Identifier(member(port), "item")));
  }
  return list;
}

std::string Summary(const PortGroup& group) {
  if (!group.is_list()) return Described(*group.items[0][0]);
  return Code("$0 items, from $1 to $2", group.items.size(),
              CommentText(group.items[0][0]->original_name),
              CommentText(group.items.back().back()->original_name));
}

std::string StructOf(absl::string_view type, absl::string_view comment,
                     absl::Span<const PortGroup> groups) {
  if (groups.size() <= kMostPositional) return "";
  std::string members;
  for (const PortGroup& group : groups) {
    members +=
        Code("/// $0\npub $1: $2,\n", Summary(group), group.name, group.Type());
  }
  return Code("/// $0\n#[derive(Clone, Debug)]\npub struct $1 {\n$2}\n\n",
              comment, type, members);
}

template <typename Map>
const ListPlace* FindPlace(const Map& places, absl::string_view variable) {
  const auto found = places.find(variable);
  return found == places.end() ? nullptr : &found->second;
}

}  // namespace

absl::string_view ListNameOf(const Port& port, size_t port_count) {
  const auto cut = CutAtNumber(port.original_name);
  return cut && port_count > kMostPositional ? cut->list : "";
}

std::string PortGroup::Type() const {
  return is_list() ? Code("Vec<$0>", item_type) : items[0][0]->type;
}

std::string PortGroup::Item(absl::Span<const std::string> values) const {
  if (members.empty()) return values[0];
  std::vector<std::string> pairs;
  pairs.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    pairs.push_back(Code("$0: $1", labels[i], values[i]));
  }
  return Code("$0 { $1 }", item_type, absl::StrJoin(pairs, ", "));
}

Signature::Signature(Assembly& assembly) : assembly_(assembly) {
  Program& program = assembly.program;
  Gather(program.inputs, /*are_inputs=*/true, inputs_);
  Gather(program.outputs, /*are_inputs=*/false, outputs_);
  for (PortGroup& group : inputs_.groups) {
    group.variable =
        group.is_list() ? assembly.NewName("list") : group.items[0][0]->code;
    assembly.hints[group.variable] = group.name;
    if (!group.is_list()) continue;
    program.variables[group.variable] = {group.Type()};
    assembly.Track(group.variable);
  }
  for (const Port& port : program.outputs) {
    output_reads_[&port] = assembly.Enter({.code = port.code}, kRootScope);
  }
}

void Signature::Gather(absl::Span<const Port> ports, bool are_inputs,
                       Side& side) {
  const absl::string_view kind = are_inputs ? "input" : "output";
  absl::flat_hash_map<absl::string_view, std::vector<const Port*>> numbered;
  for (const Port& port : ports)
    numbered[ListNameOf(port, ports.size())].push_back(&port);
  absl::flat_hash_set<absl::string_view> lists;
  NameTable table;
  for (const Port& port : ports) {
    const absl::string_view name = ListNameOf(port, ports.size());
    if (lists.contains(name)) continue;
    std::optional<PortGroup> group;
    if (!name.empty() && numbered[name][0] == &port) {
      group = AsList(numbered[name], are_inputs);
    }
    if (group) lists.insert(name);
    side.groups.push_back(group.value_or(PortGroup{.items = {{&port}}}));
    side.groups.back().name =
        table.Claim(Identifier(group ? name : port.original_name, kind));
  }
  for (PortGroup& group : side.groups) {
    if (!group.is_list()) {
      assembly_.hints.try_emplace(group.items[0][0]->code, group.name);
      continue;
    }
    NameItemType(group);
    // "past_key_values" and "key" give "past_key".
    const std::string stem = group.name.substr(0, group.name.find('_'));
    for (size_t i = 0; i < group.items.size(); ++i) {
      for (size_t m = 0; m < group.items[i].size(); ++m) {
        const std::string& code = group.items[i][m]->code;
        side.places.try_emplace(code, ListPlace{&group, i, m});
        const absl::string_view member = group.members.empty()
                                             ? absl::string_view("item")
                                             : group.members[m];
        assembly_.hints.try_emplace(
            code, Identifier(absl::StrCat(stem, "_", member), kind));
      }
    }
  }
}

void Signature::NameItemType(PortGroup& list) {
  const std::vector<const Port*>& first = list.items[0];
  list.item_type = first[0]->type;
  if (list.members.empty()) return;
  std::string plain;
  std::string commented;
  for (size_t m = 0; m < first.size(); ++m) {
    list.labels.push_back(Label(list.members[m]));
    const std::string line =
        Code("pub $0: $1,\n", list.members[m], first[m]->type);
    plain += line;
    commented += Code("/// As $0\n$1", Described(*first[m]), line);
  }
  const auto [known, added] = item_types_.try_emplace(plain);
  if (added) {
    known->second = assembly_.types.Claim(
        Identifier(list.members.size() == 2 ? absl::StrJoin(list.members, "_")
                                            : list.name + "_item",
                   "item"),
        "item");
    assembly_.program.item_types.push_back(known->second);
    item_declarations_ += Code(
        "/// An item of a list such as `$0`.\n#[derive(Clone, Debug)]\npub "
        "struct $1 {\n$2}\n\n",
        list.name, known->second, commented);
  }
  list.item_type = known->second;
}

std::string Signature::Label(absl::string_view identifier) {
  std::string label = assembly_.NewName("label");
  assembly_.program.member_spellings[label] = std::string(identifier);
  return label;
}

const ListPlace* Signature::FindInput(absl::string_view variable) const {
  return FindPlace(inputs_.places, variable);
}

const ListPlace* Signature::FindOutput(absl::string_view variable) const {
  return FindPlace(outputs_.places, variable);
}

std::string Signature::Collect(PortGroup& list, size_t first, size_t count) {
  for (size_t i = first; i < first + count; ++i) {
    for (const Port* port : list.items[i]) {
      assembly_.Withdraw(output_reads_.extract(port).mapped());
    }
  }
  std::string variable = assembly_.NewName("list");
  list.collected[first] = {variable, count};
  assembly_.program.variables[variable] = {list.Type()};
  assembly_.hints[variable] = list.name;
  assembly_.Track(variable);
  assembly_.Enter({.code = variable}, kRootScope);
  return variable;
}

void Signature::Open(std::vector<Statement> prologue, Function& forward) {
  // The items of a list share one cast for each member, and one check of its
  // extents if those are equal. An item that nothing reads has no cast to give.
  absl::flat_hash_map<const PortGroup*, Block> checks;
  absl::flat_hash_set<std::pair<const PortGroup*, size_t>> cast_members;
  std::vector<Statement> others;
  NameSet read_by_others;
  for (Statement& statement : prologue) {
    const ListPlace* place = nullptr;
    ForEachName(statement, [&](absl::string_view name) {
      if (place == nullptr) place = FindInput(name);
    });
    const bool checks_extents = statement.names.empty();
    const bool is_shared =
        place != nullptr &&
        (checks_extents ? place->list->has_equal_extents
                        : statement.names[0] != kDeviceVariable);
    if (!is_shared) {
      ForEachName(statement, [&](absl::string_view name) {
        read_by_others.emplace(name);
      });
      others.push_back(std::move(statement));
    } else if (checks_extents
                   ? place->index == 0
                   : cast_members.emplace(place->list, place->member).second) {
      checks[place->list].statements.push_back(std::move(statement));
    }
  }

  Block& body = forward.body;
  std::vector<std::string> patterns;
  for (const PortGroup& group : inputs_.groups) {
    forward.parameters.push_back(group.variable);
    patterns.push_back(Code("$0: #$1", Label(group.name), group.variable));
  }
  if (patterns.size() > kMostPositional) {
    const std::string whole = assembly_.NewName("inputs");
    assembly_.program.variables[whole] = {"Inputs"};
    assembly_.hints[whole] = "inputs";
    body.statements.push_back(
        {.names = std::exchange(forward.parameters, {whole}),
         .is_verbatim = true,
         .code = Code("let Inputs { $0 } = $1;", absl::StrJoin(patterns, ", "),
                      whole)});
  }
  for (const PortGroup& list : inputs_.groups) {
    if (!list.is_list()) continue;
    AdmitList(list, std::move(checks[&list]), body);
    for (size_t i = 0; i < list.items.size(); ++i) {
      for (size_t m = 0; m < list.items[i].size(); ++m) {
        const std::string& name = list.items[i][m]->code;
        if (assembly_.readers(name) == 0 && !read_by_others.contains(name)) {
          continue;
        }
        body.statements.push_back(
            {.names = {name},
             .code = Code("$0[$1]$2.clone()", list.variable, i,
                          list.members.empty() ? "" : "." + list.labels[m])});
      }
    }
  }
  absl::c_move(others, std::back_inserter(body.statements));

  std::vector<std::string> results;
  const bool is_struct = outputs_.groups.size() > kMostPositional;
  for (const PortGroup& group : outputs_.groups) {
    results.push_back(is_struct
                          ? Code("$0: $1", Label(group.name), Result(group))
                          : Result(group));
    forward.result_types.push_back(group.Type());
  }
  if (is_struct) {
    forward.result_types = {"Outputs"};
    body.ending = Code("Outputs { $0 }", absl::StrJoin(results, ", "));
  } else if (!results.empty()) {
    body.ending = Tuple(results);
  }
}

void Signature::AdmitList(const PortGroup& list, Block checks, Block& body) {
  body.statements.push_back(
      {.code = Code("assert_eq!($0.len(), $1, \"the model fixes this length\")",
                    list.variable, list.items.size())});
  if (checks.statements.empty()) return;
  std::vector<std::string> names;
  std::vector<std::string> bindings;
  Spellings locals;
  for (size_t m = 0; m < list.items[0].size(); ++m) {
    const Port& port = *list.items[0][m];
    names.push_back(assembly_.NewName("local"));
    for (const std::vector<const Port*>& item : list.items) {
      locals[item[m]->code] = names[m];
    }
    bindings.push_back(kBindingMark + names[m]);
    assembly_.program.variables[names[m]] = {port.type};
    assembly_.hints[names[m]] = list.members.empty() ? "item" : list.members[m];
  }
  for (Statement& check : checks.statements) Rename(check, locals);
  checks.ending = list.Item(names);
  body.statements.push_back(
      {.names = {list.variable},
       .annotated = true,
       .code = Code("$0.into_iter().map(|$1| {\n@}).collect()", list.variable,
                    list.Item(bindings)),
       .blocks = {std::move(checks)}});
}

std::string Signature::Result(const PortGroup& group) const {
  if (!group.is_list()) return group.items[0][0]->code;
  std::vector<std::string> runs;
  std::vector<std::string> items;
  for (size_t i = 0; i < group.items.size();) {
    if (const auto run = group.collected.find(i);
        run != group.collected.end()) {
      runs.push_back(run->second.variable);
      i += run->second.count;
      continue;
    }
    std::vector<std::string> codes;
    for (const Port* port : group.items[i++]) codes.push_back(port->code);
    items.push_back(group.Item(codes));
    if (i == group.items.size() || group.collected.contains(i)) {
      runs.push_back(Code("vec!$0", std::exchange(items, {})));
    }
  }
  return runs.size() == 1 ? runs[0] : Code("$0.concat()", runs);
}

std::vector<std::string> Signature::Documentation(
    const Spellings& spellings) const {
  std::vector<std::string> lines = {"Runs the model."};
  if (const size_t count = inputs_.groups.size();
      count > 0 && count <= kMostPositional) {
    lines = {"Runs the model. Its inputs:", ""};
    for (const PortGroup& group : inputs_.groups) {
      const std::string& name = spellings.at(group.variable);
      lines.push_back(name == group.items[0][0]->original_name
                          ? "- " + Summary(group)
                          : Code("- `$0` is $1", name, Summary(group)));
    }
  }
  if (const size_t count = outputs_.groups.size();
      count > 0 && count <= kMostPositional) {
    lines.insert(lines.end(), {"", "Its outputs:", ""});
    for (const PortGroup& group : outputs_.groups) {
      lines.push_back(group.is_list()
                          ? Code("- `$0` is $1", group.name, Summary(group))
                          : "- " + Summary(group));
    }
  }
  return lines;
}

std::string Signature::Declarations() const {
  return absl::StrCat(
      item_declarations_,
      StructOf("Inputs", "What [`Model::forward`] takes.", inputs_.groups),
      StructOf("Outputs", "What [`Model::forward`] returns.", outputs_.groups));
}

}  // namespace loadstone::burn
