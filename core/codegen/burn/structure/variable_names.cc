#include "core/codegen/burn/structure/variable_names.h"

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "core/codegen/burn/block_writer.h"
#include "core/codegen/burn/rust_text.h"

namespace loadstone::burn {

namespace {

constexpr absl::string_view kMainInput = "x";
constexpr absl::string_view kCachePrefix = "present_";

// Their results are not their operands worked on, but something new.
constexpr absl::string_view kNamingOperators[] = {
    "Attention", "Cos", "Einsum", "MatMul", "Sin", "Softmax"};

// The names that `code` binds itself.
std::vector<std::string> BoundIn(absl::string_view code) {
  std::vector<std::string> names;
  for (const Token& token : Tokenize(code)) {
    if (token.offset > 0 && code[token.offset - 1] == kBindingMark) {
      names.emplace_back(token.name);
    }
  }
  return names;
}

// What the functions of a crate share.
struct NamingState {
  Assembly& assembly;
  // The last name that each variable was given, in whichever function.
  Spellings chosen;
  std::vector<bool> is_named;
};

// Names the variables of one `forward`. A name is held from its variable's
// binding to its last reading, and may then be shadowed.
class FunctionNamer {
 public:
  FunctionNamer(NamingState& state, size_t index)
      : state_(state),
        program_(state.assembly.program),
        module_(state.assembly.modules[index]),
        is_model_(index == 0) {
    state.is_named[index] = true;
  }

  void Run() {
    const Function& forward = module_.forward;
    table_.Reserve(kDeviceVariable);
    const auto reserve = [&](absl::string_view name) {
      if (!program_.variables.contains(name)) table_.Reserve(name);
    };
    for (const Statement& each : forward.body.statements) {
      ForEachName(each, reserve);
    }
    ForEachBareName(forward.body.ending, reserve);
    bool has_main_input = is_model_;
    for (const std::string& name : forward.parameters) {
      const bool is_main =
          !has_main_input && IsFloatTensor(name) && !Hint(name);
      has_main_input |= is_main;
      Claim(name, is_main ? std::string(kMainInput) : Borrowed(name, "value"));
    }
    NameBlock(forward.body, forward.parameters,
              is_model_ ? program_.prologue_size : 0);
  }

 private:
  struct Reading {
    size_t last = 0;
    int statements = 0;
  };
  // For the variables that a block binds, while their names are held.
  using Readings = absl::flat_hash_map<std::string, Reading>;

  // `outer` are variables that end with the block. Its first `uncounted`
  // statements only check the inputs.
  void NameBlock(const Block& block, const std::vector<std::string>& outer,
                 size_t uncounted) {
    Readings readings;
    std::vector<std::vector<std::string>> reads(block.statements.size() + 1);
    for (const std::string& name : outer) readings[name];
    for (size_t i = 0; i < reads.size(); ++i) {
      const auto note = [&](absl::string_view name) {
        const auto found = readings.find(name);
        if (found == readings.end() || found->second.last == i + 1) return;
        const bool counts = i >= uncounted;
        found->second = {i + 1, found->second.statements + counts};
        reads[i].emplace_back(name);
      };
      if (i == block.statements.size()) {
        ForEachBareName(block.ending, note);
        break;
      }
      ForEachName(block.statements[i], note);
      for (const std::string& name : block.statements[i].names) {
        if (!held_.contains(name)) readings[name];
      }
    }
    for (size_t i = 0; i < block.statements.size(); ++i) {
      const Statement& statement = block.statements[i];
      const NameSet bound(statement.names.begin(), statement.names.end());
      std::vector<std::string> ending;
      for (const std::string& name : reads[i]) {
        if (readings[name].last == i + 1 && !bound.contains(name)) {
          ending.push_back(name);
        }
      }
      NameStatement(statement, ending, readings);
    }
    for (const auto& [name, reading] : readings) Release(name);
  }

  // `ending` are the variables that it is the last to read.
  void NameStatement(const Statement& statement,
                     const std::vector<std::string>& ending,
                     const Readings& readings) {
    const std::string layer = NameCallees(statement);
    const std::string operand = FirstTensorOf(statement);
    const std::optional<std::string> heir =
        Heir(statement, operand, ending, readings);
    std::vector<std::string> preferred;
    preferred.reserve(statement.names.size());
    for (const std::string& name : statement.names) {
      preferred.push_back(Preferred(statement, name, layer, operand, heir));
    }
    const auto claim_results = [&] {
      for (size_t i = 0; i < preferred.size(); ++i) {
        Claim(statement.names[i], preferred[i]);
      }
    };
    if (statement.is_verbatim) {
      // It binds its names while it still reads the old ones, but for its first
      // line, which may be `let mut x = x`.
      if (heir && IsReadOnlyAtStart(statement, *heir)) Release(*heir);
      claim_results();
    }
    std::vector<std::string> locals = BoundIn(statement.code);
    std::erase_if(locals,
                  [&](const auto& name) { return held_.contains(name); });
    for (const std::string& name : locals) Claim(name, Borrowed(name, "item"));
    for (const Block& block : statement.blocks) NameBlock(block, {}, 0);
    for (const std::string& name : locals) Release(name);
    for (const std::string& name : ending) Release(name);
    claim_results();
  }

  // Names the modules that `statement` calls, which names its results too.
  // Returns the name of the layer that it runs, if there is one.
  std::string NameCallees(const Statement& statement) {
    std::string layer;
    ForEachBareName(statement.code, [&](absl::string_view name) {
      const Field* field = program_.FindField(name);
      if (field == nullptr || absl::StartsWith(field->type, "Param<")) return;
      if (layer.empty()) layer = module_.spellings.at(name);
      const std::optional<size_t> callee =
          state_.assembly.places.at(name).module;
      if (callee && !state_.is_named[*callee]) {
        FunctionNamer(state_, *callee).Run();
      }
    });
    return layer;
  }

  // The tensor among `ending` that the first result of `statement` continues.
  // It is `x` or the first `operand`, and nothing else read it, or others are
  // added to it.
  std::optional<std::string> Heir(const Statement& statement,
                                  const std::string& operand,
                                  const std::vector<std::string>& ending,
                                  const Readings& readings) const {
    if (statement.names.empty() || !IsTensor(statement.names[0]) ||
        (statement.node &&
         absl::c_linear_search(kNamingOperators, statement.node->op_type))) {
      return std::nullopt;
    }
    const auto is_tensor = [&](const auto& name) { return IsTensor(name); };
    const bool combines = absl::c_count_if(ending, is_tensor) > 1;
    const auto rank = [&](const std::string& name) {
      return module_.spellings.at(name) == kMainInput ? 2 : name == operand;
    };
    std::optional<std::string> heir;
    for (const std::string& name : ending) {
      if (IsTensor(name) && (combines || readings.at(name).statements == 1) &&
          rank(name) > (heir ? rank(*heir) : 0) &&
          (IsMask(name) || !IsMask(statement.names[0]))) {
        heir = name;
      }
    }
    return heir;
  }

  std::string Preferred(const Statement& statement, const std::string& name,
                        const std::string& layer, const std::string& operand,
                        const std::optional<std::string>& heir) {
    if (const std::string* hint = Hint(name)) return *hint;
    const bool is_first = name == statement.names[0];
    if (statement.is_verbatim) {
      return is_first ? std::string(kMainInput) : "state";
    }
    if (is_first && heir &&
        (layer.empty() || module_.spellings.at(*heir) == kMainInput)) {
      origins_[name] = OriginOf(*heir);
      return module_.spellings.at(*heir);
    }
    if (!layer.empty()) return is_first ? layer : Borrowed(name, layer);
    if (IsMask(name)) return "mask";
    if (statement.node == nullptr) return "value";
    if (absl::StartsWith(statement.code, "ops::attend(")) return "attention";
    const std::string& op = statement.node->op_type;
    const std::string origin =
        operand.empty() || absl::c_linear_search(kNamingOperators, op)
            ? ""
            : OriginOf(operand);
    origins_[name] = origin;
    // Once it is worked on, "present_key" is just a key.
    if (IsTensor(name) && absl::StartsWith(origin, kCachePrefix)) {
      return Identifier(origin.substr(kCachePrefix.size()), "value");
    }
    const std::string action = absl::StrReplaceAll(
        op, {{"MatMul", "Matmul"}, {"NaN", "Nan"}, {"Where", "Selected"}});
    return Identifier(absl::StrCat(origin, "_", action), "value");
  }

  // What a tensor was made from, for names such as "q_proj_slice". It is empty
  // if all that is known is an operator.
  std::string OriginOf(const std::string& name) const {
    const auto found = origins_.find(name);
    return found == origins_.end() ? module_.spellings.at(name) : found->second;
  }

  // Empty if `statement` reads none.
  std::string FirstTensorOf(const Statement& statement) const {
    std::string first;
    ForEachBareName(statement.code, [&](absl::string_view name) {
      if (first.empty() && held_.contains(name) && IsTensor(name)) {
        first = std::string(name);
      }
    });
    return first;
  }

  // Whether `name` stands only as the first value of a loop's first state.
  static bool IsReadOnlyAtStart(const Statement& loop,
                                const std::string& name) {
    int count = 0;
    ForEachName(loop, [&](absl::string_view each) { count += each == name; });
    return count == 1 && absl::StartsWith(loop.code, Code("let mut #$0 = $1;",
                                                          loop.names[0], name));
  }

  const std::string* Hint(const std::string& name) const {
    const auto found = state_.assembly.hints.find(name);
    return found == state_.assembly.hints.end() ? nullptr : &found->second;
  }

  // The name that it has elsewhere. A mask drops its number, which only told it
  // from other masks there.
  std::string Borrowed(const std::string& name,
                       absl::string_view otherwise) const {
    if (const std::string* hint = Hint(name)) return *hint;
    const auto found = state_.chosen.find(name);
    if (found == state_.chosen.end()) return std::string(otherwise);
    int number = 0;
    absl::string_view rest = found->second;
    const bool is_numbered_mask =
        absl::ConsumePrefix(&rest, "mask_") && absl::SimpleAtoi(rest, &number);
    return is_numbered_mask ? "mask" : found->second;
  }

  bool IsTensor(absl::string_view name) const {
    const auto found = program_.variables.find(name);
    return found != program_.variables.end() &&
           absl::StartsWith(found->second.type, "Tensor<");
  }
  bool IsMask(const std::string& name) const {
    return IsTensor(name) &&
           absl::EndsWith(program_.variables.at(name).type, "Bool>");
  }
  bool IsFloatTensor(const std::string& name) const {
    return IsTensor(name) &&
           !absl::StrContains(program_.variables.at(name).type, ',');
  }

  // Does nothing for a variable that has its name.
  void Claim(const std::string& name, absl::string_view preferred) {
    if (name == kDeviceVariable || module_.spellings.contains(name)) return;
    held_.insert(name);
    state_.chosen[name] = module_.spellings[name] = table_.Claim(preferred);
  }

  void Release(const std::string& name) {
    if (held_.erase(name) > 0) table_.Release(module_.spellings.at(name));
  }

  NamingState& state_;
  const Program& program_;
  Module& module_;
  const bool is_model_;
  NameTable table_;
  NameSet held_;
  // See OriginOf().
  Spellings origins_;
};

}  // namespace

void NameVariables(Assembly& assembly) {
  NamingState state{assembly};
  state.is_named.resize(assembly.modules.size());
  // A field that is passed to a module keeps its name there.
  for (const Module& module : assembly.modules) {
    state.chosen.insert(module.spellings.begin(), module.spellings.end());
  }
  FunctionNamer(state, 0).Run();
}

}  // namespace loadstone::burn
