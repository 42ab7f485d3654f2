#include "core/codegen/burn/custom_calls.h"

#include <cstdint>
#include <map>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/codegen/burn/helper_library.h"
#include "core/codegen/burn/lints.h"
#include "core/codegen/burn/rust_text.h"
#include "core/codegen/burn/structure/identifiers.h"
#include "core/codegen/burn/translator.h"
#include "core/graph/ir/walk.h"

namespace loadstone::burn {

namespace {

// Of all a crate's calls together. As source, an item takes many times the
// memory that it takes in the graph.
constexpr size_t kMaxItems = 500'000;

// An attribute as an argument.
struct Argument {
  std::string type;
  std::string code;
};

std::optional<Argument> ToArgument(int64_t value) {
  return Argument{"i64", IntLiteral(value)};
}

std::optional<Argument> ToArgument(float value) {
  return Argument{"f32", FloatLiteral(value, DATA_TYPE_F32)};
}

// Punctuation is escaped, because later steps read the generated text again.
std::optional<Argument> ToArgument(const std::string& value) {
  std::string code = "\"";
  for (const char c : value) {
    if (!absl::ascii_isascii(c)) return std::nullopt;
    if (absl::ascii_isalnum(c) || c == '_') {
      code += c;
    } else {
      absl::StrAppend(&code, "\\x", absl::Hex(c, absl::kZeroPad2));
    }
  }
  return Argument{"&str", code + "\""};
}

// Tensors, graphs and types.
template <typename T>
std::optional<Argument> ToArgument(const T&) {
  return std::nullopt;
}

template <typename T>
  requires std::is_same_v<T, int64_t> || std::is_same_v<T, float> ||
           std::is_same_v<T, std::string>
std::optional<Argument> ToArgument(const std::vector<T>& values) {
  std::vector<std::string> items;
  for (const T& value : values) {
    std::optional<Argument> item = ToArgument(value);
    if (!item) return std::nullopt;
    items.push_back(std::move(item->code));
  }
  return Argument{Code("&[$0]", ToArgument(T())->type), Code("&$0", items)};
}

std::optional<Argument> AttributeArgument(const graph::Attribute& attribute) {
  return std::visit([](const auto& value) { return ToArgument(value); },
                    attribute.data);
}

template <typename T>
size_t ItemsIn(const T&) {
  return 1;
}

size_t ItemsIn(const std::string& text) { return 1 + text.size(); }

template <typename T>
size_t ItemsIn(const std::vector<T>& values) {
  size_t count = 1;
  for (const T& value : values) count += ItemsIn(value);
  return count;
}

// How many inputs, outputs, numbers and characters a call for `node` spells.
size_t CountItems(const graph::Node& node) {
  size_t count = node.inputs.size() + node.outputs.size();
  for (const graph::Attribute& attribute : node.attributes) {
    count += std::visit([](const auto& value) { return ItemsIn(value); },
                        attribute.data);
  }
  return count;
}

}  // namespace

CustomCalls::CustomCalls(Translator& translator, const graph::Model& model)
    : translator_(translator), uses_(graph::CountUses(model)) {}

bool CustomCalls::IsRead(graph::ValueId value) const {
  return value != graph::kAbsent && uses_[value] > 0;
}

std::optional<std::string> CustomCalls::Obstacle(
    const graph::Node& node) const {
  const graph::Model& model = translator_.model();
  if (written_items_ + CountItems(node) > kMaxItems) {
    return Code(
        "--custom-ops (custom_operators) writes at most $0 arguments, numbers "
        "and characters for a crate's nodes, so make large attributes "
        "initializers",
        kMaxItems);
  }
  for (const graph::Attribute& attribute : node.attributes) {
    if (!AttributeArgument(attribute)) return "";
  }
  for (const graph::ValueId input : node.inputs) {
    if (model.FindConstant(input) && !translator_.InferredType(input)) {
      return "";
    }
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const graph::ValueId output = node.outputs[i];
    if (!IsRead(output) || translator_.InferredType(output)) continue;
    // Only after an unknown operator is a declaration believed.
    const DataType dtype = model.TypeOf(output).dtype;
    if (node.current ||
        (dtype != DATA_TYPE_UNSPECIFIED && !IsBurnType(dtype))) {
      return "";
    }
    return Code(
        "to write the node yourself with --custom-ops (custom_operators), "
        "first declare the type and shape of its output $0 in the model's "
        "value_info",
        i);
  }
  return std::nullopt;
}

void CustomCalls::Call(const graph::Node& node, absl::string_view reason) {
  written_items_ += CountItems(node);
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  const auto pass = [&](absl::string_view name, const Argument& argument) {
    parameters.push_back(Code("$0: $1", name, argument.type));
    arguments.push_back(argument.code);
  };
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (const std::optional<Term> input = translator_.TermOf(node.inputs[i])) {
      const Term term = AtInterface(*input);
      pass(Code("input$0", i), {RustType(term), term.code});
    }
  }
  // Sorted, so that the order in the file does not tell functions apart.
  std::map<absl::string_view, Argument> attributes;
  for (const graph::Attribute& attribute : node.attributes) {
    attributes[attribute.name] = *AttributeArgument(attribute);
  }
  NameTable names;
  for (const auto& [name, argument] : attributes) {
    pass(names.Claim("attr_" + SnakeCase(name)), argument);
  }
  pass("device", {"&B::Device", "device"});

  const std::string variable = translator_.ClaimName("custom");
  Statement statement;
  std::vector<Term> results;
  std::vector<std::string> types;
  std::vector<size_t> slots;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!IsRead(node.outputs[i])) continue;
    Term type = *translator_.InferredType(node.outputs[i]);
    type.on_host = type.rank() == 0 && !type.is_sequence;
    statement.names.push_back(Code("$0_result$1", variable, i + 1));
    results.push_back(translator_.Declare(statement.names.back(), type));
    types.push_back(RustType(type));
    slots.push_back(i);
  }
  if (results.empty()) return;

  const std::string function = Declare(
      node,
      {.documentation = {Code("$0 of opset $1. It returns the outputs `$2`.",
                              CommentText(graph::OperatorName(node)),
                              node.effective_opset(), slots),
                         "",
                         Code("Why it is left to you: $0",
                              CommentText(reason.substr(0, reason.find(';'))))},
       .signature =
           Code("($0) -> $1", absl::StrJoin(parameters, ", "), Tuple(types))});
  statement.code =
      Code("custom::$0::<B>($1)", function, absl::StrJoin(arguments, ", "));
  translator_.Append(std::move(statement));
  // Later nodes were written for the types and extents that the model declares.
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string name = Code("$0_out$1", variable, slots[i] + 1);
    translator_.Define(
        node.outputs[slots[i]],
        results[i].on_host ? results[i] : translator_.Admit(results[i], name));
  }
}

std::string CustomCalls::Declare(const graph::Node& node,
                                 CustomFunction function) {
  std::vector<CustomFunction>& functions =
      translator_.program().custom_functions;
  const auto [entry, added] = declared_.try_emplace(
      absl::StrCat(function.documentation[0], function.signature,
                   graph::OperatorName(node)),
      functions.size());
  if (added) {
    // The number tells signatures apart, and a keyword then needs no "_".
    const std::string stem(
        absl::StripSuffix(Identifier(node.op_type, "operator"), "_"));
    function.name = absl::StrCat(stem, "_", ++stem_counts_[stem]);
    functions.push_back(std::move(function));
    translator_.Warn(Code(
        "the crate compiles only with src/custom.rs; copy $0 to that name, "
        "unless you have done so, and write the functions in it",
        kCustomTemplatePath));
  }
  return functions[entry->second].name;
}

std::string WriteCustomTemplate(absl::Span<const CustomFunction> functions,
                                Target target) {
  std::string code;
  for (const CustomFunction& function : functions) {
    for (const std::string& line : function.documentation) {
      absl::StrAppend(&code, "\n///", line.empty() ? "" : " ", line);
    }
    const bool is_021 = target == Target::kBurn021;
    const std::string stub =
        Code("pub fn $0$1$2 {\ntodo!()\n}\n", function.name,
             is_021 ? "<B: Backend>" : "", function.signature);
    absl::StrAppend(&code, "\n", is_021 ? "" : LintAllowances(stub), stub);
  }
  return Code(
      "//! The nodes that Loadstone could not write. Copy this file to "
      "`custom.rs`, and fill it in.\n//! Inputs and outputs are numbered from "
      "0, as in the node.\n\n$0$1",
      Imports(code, target, FileRole::kHelpers), code);
}

}  // namespace loadstone::burn
