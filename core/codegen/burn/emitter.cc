#include "core/codegen/burn/emitter.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "core/base/text.h"
#include "core/codegen/burn/emitters/host_values.h"
#include "core/codegen/burn/emitters/idioms.h"
#include "core/codegen/burn/emitters/integer_casts.h"

namespace loadstone::burn {

namespace {

constexpr int64_t kMaxCount = 1 << 20;
constexpr int64_t kMaxListLength = 4096;

// They need 16-bit inputs as such: for their bits or their range, or to hand
// them on where the type is fixed.
constexpr absl::string_view kOperatorsOfExactTypes[] = {
    "BitCast",        "IsInf",          "Loop",
    "QuantizeLinear", "Scan",           "SequenceConstruct",
    "SequenceInsert", "SplitToSequence"};

Kinds KindsOf(const Term& term) {
  return term.is_float() ? kFloat : term.is_bool() ? kBool : kInt;
}

Term StandIn() { return Term::Of(DATA_TYPE_F32, 1).Is("refused"); }

std::string InputName(int input) { return absl::StrCat("input ", input); }

bool IsName(absl::string_view code) {
  return absl::c_all_of(
      code, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

// Whether `term` only picks or lists a few integers that have names already, as
// "[shape[0], -1, 8]" does, and so is as plain as a variable. Literals alone
// would not tell Rust their type.
bool IsPickOfIntegers(const Term& term) {
  constexpr size_t kMaxItems = 8;
  const auto is_plain = [](absl::string_view item) {
    return IsLiteral(item) || (IsName(item.substr(0, item.find('['))) &&
                               !absl::StrContains(item, ' '));
  };
  return term.on_host && term.dtype == DATA_TYPE_I64 && term.rank() <= 1 &&
         term.items.size() <= kMaxItems &&
         absl::c_all_of(term.items, is_plain) &&
         !absl::c_all_of(term.items, IsLiteral);
}

}  // namespace

Emitter::Emitter(Translator& translator, const graph::Node& node)
    : translator_(translator),
      node_(node),
      name_(translator.ClaimName(absl::AsciiStrToLower(graph::Kind(node)),
                                 node.name)) {}

void Emitter::Run(EmitFunction emit) {
  if (EmitEmptyOutputs()) return;
  // Look up the inputs now, so that fields are made in the inputs' order. C++
  // compilers differ in the order in which they evaluate an emitter's
  // arguments.
  for (const graph::ValueId input : node_.inputs) translator_.TermOf(input);
  widens_inputs_ = ShouldWidenInputs();
  if (!EmitOnHost(*this) && !EmitIdiom(*this)) emit(*this);
  RefuseWhatWasOverlooked();
}

bool Emitter::ShouldWidenInputs() {
  const auto is_computed_half = [&](graph::ValueId input) {
    const std::optional<Term> term = translator_.TermOf(input);
    return term && term->is_half() && !term->weight &&
           !translator_.TensorOf(input);
  };
  // Only the IR can tell which results in F32 stand for 16-bit ones.
  const auto is_typed = [&](graph::ValueId output) {
    return output == graph::kAbsent ||
           translator_.model().TypeOf(output).dtype != DATA_TYPE_UNSPECIFIED;
  };
  return absl::c_any_of(node_.inputs, is_computed_half) &&
         absl::c_all_of(node_.outputs, is_typed) &&
         !absl::c_linear_search(kOperatorsOfExactTypes, op());
}

// Burn's kernels mostly panic on empty tensors, or lose their type.
bool Emitter::EmitEmptyOutputs() {
  std::vector<Term> types;
  for (const graph::ValueId output : node_.outputs) {
    const std::optional<Term> type = translator_.InferredType(output);
    if (!type || type->is_sequence || !type->is_static() || type->is_filled()) {
      return false;
    }
    types.push_back(*type);
  }
  if (!types.empty() && !node_.Subgraphs().empty()) return false;
  for (int i = 0; i < output_count(); ++i) {
    Output(Full(types[i], Spell(types[i].dims), "0"), i);
  }
  return true;
}

void Emitter::RefuseWhatWasOverlooked() {
  for (const graph::Attribute& attribute : node_.attributes) {
    if (read_attributes_.contains(attribute.name)) continue;
    Refuse(Code("attribute $0 is not supported", Quote(attribute.name)));
  }
  for (int i = 0; i < input_count(); ++i) {
    if (!Has(i) || read_inputs_.contains(i)) continue;
    Refuse(Code("input $0 is not supported", i));
  }
  for (int i = 0; i < output_count(); ++i) {
    if (!Wants(i) || given_outputs_.contains(i)) continue;
    Refuse(Code("output $0 is not supported", i));
  }
}

void Emitter::Refuse(absl::string_view reason) {
  if (!failed()) reason_ = std::string(reason);
}

int64_t Emitter::Int(absl::string_view name, int64_t fallback) {
  Accept(name);
  return node_.Int(name, fallback);
}

bool Emitter::Flag(absl::string_view name) {
  const int64_t value = Int(name);
  if (value != 0 && value != 1) Refuse(Code("$0 must be 0 or 1", name));
  return value != 0;
}

float Emitter::Float(absl::string_view name) {
  Accept(name);
  return node_.Float(name);
}

std::string Emitter::String(absl::string_view name) {
  Accept(name);
  return std::string(node_.String(name));
}

std::vector<int64_t> Emitter::Ints(absl::string_view name) {
  Accept(name);
  const absl::Span<const int64_t> values = node_.Ints(name);
  return {values.begin(), values.end()};
}

int64_t Emitter::Count(absl::string_view name, int64_t least) {
  const int64_t count = Int(name);
  if (count >= least && count <= kMaxCount) return count;
  Refuse(Code("$0 is $1, but must lie between $2 and $3", name, count, least,
              kMaxCount));
  return 1;
}

std::string Emitter::Choose(absl::string_view name,
                            const std::map<std::string, std::string>& choices) {
  const std::string value = String(name);
  if (const auto found = choices.find(value); found != choices.end()) {
    return found->second;
  }
  Refuse(Code("$0 $1 is not supported", name, Quote(value)));
  return "";
}

int Emitter::Axis(int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  Refuse(Code("axis $0 is out of range for rank $1", axis, rank));
  return 0;
}

std::vector<int> Emitter::OrderedAxes(absl::Span<const int64_t> axes,
                                      int rank) {
  std::vector<int> result;
  for (const int64_t given : axes) {
    const int axis = Axis(given, rank);
    if (absl::c_linear_search(result, axis)) {
      Refuse(Code("axis $0 is named twice", axis));
    }
    if (failed()) return {};
    result.push_back(axis);
  }
  return result;
}

std::vector<int> Emitter::Axes(absl::Span<const int64_t> axes, int rank) {
  std::vector<int> result = OrderedAxes(axes, rank);
  absl::c_sort(result);
  return result;
}

Term Emitter::Value(graph::ValueId value, absl::string_view description) {
  if (const std::optional<Term> term = translator_.TermOf(value)) return *term;
  if (value == graph::kAbsent) {
    Refuse(absl::StrCat(description, " is missing"));
  } else if (translator_.WasRefused(value)) {
    Refuse("");
  } else {
    Refuse(absl::StrCat(description, " ",
                        WhyUntyped(translator_.model().TypeOf(value))));
  }
  return StandIn();
}

DataType Emitter::ModelType(int input) {
  return Value(node_.input(input), InputName(input)).dtype;
}

Term Emitter::Input(int input, Kinds kinds) {
  Accept(input);
  Term term = Value(node_.input(input), InputName(input));
  if (term.is_sequence) {
    Refuse(Code("input $0 must be a tensor, not a sequence", input));
    return StandIn();
  }
  if (input == 0) usual_type_ = RustType(term);
  if ((KindsOf(term) & kinds) == 0) {
    Refuse(Code("input $0 of type $1 is not supported", input,
                DataTypeName(term.dtype)));
  }
  if (term.is_half() &&
      RoundsIntegers(translator_, node_, node_.input(input))) {
    term.unrounded.clear();
  }
  return widens_inputs_ ? Widen(term) : term;
}

Term Emitter::Tensor(int input, Kinds kinds) {
  return OnDevice(Input(input, kinds));
}

Term Emitter::TensorLike(int input, const Term& like, int rank) {
  Term term = Tensor(input);
  if (term.dtype != like.dtype) {
    Refuse(Code("input $0 has type $1 where $2 is needed", input,
                DataTypeName(term.dtype), DataTypeName(like.dtype)));
  } else if (rank >= 0 && term.rank() != rank) {
    Refuse(Code("input $0 has rank $1 where $2 is needed", input, term.rank(),
                rank));
  }
  return term;
}

std::optional<Term> Emitter::OptionalLike(int input, const Term& like,
                                          int rank) {
  if (!Has(input)) return std::nullopt;
  return TensorLike(input, like, rank);
}

Term Emitter::TensorOrSequence(int input) {
  Accept(input);
  const Term term = Value(node_.input(input), InputName(input));
  return term.is_sequence ? term : Tensor(input);
}

Term Emitter::Sequence(int input) {
  Term term = TensorOrSequence(input);
  if (!term.is_sequence) Refuse(Code("input $0 must be a sequence", input));
  return term;
}

Term Emitter::Number(int input, DataType dtype) {
  const Term term = Input(input, dtype == DATA_TYPE_BOOL ? kBool : kNumber);
  if (term.is_static() && !term.is_single()) {
    Refuse(Code("input $0 must have just one element", input));
  }
  const Elements* known = Known(input);
  if (failed()) return HostScalar(dtype, "refused");
  if (known && IsFloat(dtype) && term.is_float()) {
    return HostScalar(dtype, FloatLiteral(known->floats[0], dtype));
  }
  if (known && dtype == DATA_TYPE_I64 && !term.is_float()) {
    return HostScalar(dtype, IntLiteral(known->ints[0]));
  }
  return OnHost(term, dtype);
}

Term Emitter::Numbers(int input, DataType dtype) {
  const Term term = Input(input, IsFloat(dtype) ? kFloat : kInt);
  const int64_t length = term.rank() == 0 ? 1 : term.dims[0];
  if (term.rank() > 1 || length < 0 || length > kMaxListLength) {
    Refuse(
        Code("input $0 must be a short list whose length is known before the "
             "model runs",
             input));
  }
  if (failed()) return HostList(dtype, {});
  if (const Elements* known = Known(input)) {
    std::vector<std::string> items;
    items.reserve(length);
    for (const int64_t number : known->ints)
      items.push_back(IntLiteral(number));
    for (const double number : known->floats) {
      items.push_back(FloatLiteral(number, dtype));
    }
    return HostList(dtype, std::move(items));
  }
  if (term.on_host && term.dtype == dtype) {
    return term.rank() == 1 ? term : HostList(dtype, term.items);
  }
  const Term type = {"", dtype, {length}, true};
  return Let(absl::StrCat("list", input),
             type.Is("ops::array($0.into_data())", OnDevice(term)));
}

const Elements* Emitter::Known(int input) {
  return translator_.ElementsOf(node_.input(input));
}

const LazyTensor* Emitter::Weights(int input) {
  return translator_.TensorOf(node_.input(input));
}

std::vector<int64_t> Emitter::ConstantInts(int input, absl::string_view role) {
  const Term term = Input(input, kInt);
  if (const Elements* known = Known(input)) return known->ints;
  if (term.is_static() && !term.is_filled()) return {};
  Refuse(
      Code("input $0 ($1) is known only at run time, but Rust needs it at "
           "compile time; make it an initializer",
           input, role));
  return {};
}

std::string Emitter::FreshName(absl::string_view role) {
  const int count = ++role_counts_[role];
  return count == 1 ? Code("$0_$1", name_, role)
                    : Code("$0_$1_$2", name_, role, count);
}

Term Emitter::Bind(const std::string& name, const Term& term) {
  translator_.Append(
      {.names = {name},
       .annotated = term.on_host || RustType(term) != usual_type_,
       .code = term.code});
  return translator_.Declare(name, term);
}

Term Emitter::Let(absl::string_view role, const Term& term) {
  absl::string_view code = term.code;
  // For Burn 0.21, rounding or widening an input must not add a statement.
  if (widens_inputs_ && target() == Target::kBurn021) {
    absl::ConsumeSuffix(&code, ".cast(DType::F32)");
    absl::ConsumeSuffix(&code, ".cast(DType::F16)");
  }
  return IsName(code) ? term : Bind(FreshName(role), term);
}

std::vector<Term> Emitter::Let(absl::Span<const absl::string_view> roles,
                               std::vector<Term> types, std::string code) {
  Statement statement{.code = std::move(code)};
  for (size_t i = 0; i < types.size(); ++i) {
    statement.names.push_back(FreshName(roles[i]));
    types[i] = translator_.Declare(statement.names[i], types[i]);
  }
  translator_.Append(std::move(statement));
  return types;
}

std::vector<Weight> Emitter::LayerWeights(Members members, DataType dtype) {
  std::vector<Weight> weights;
  for (const auto& [member, input] : members) {
    if (const LazyTensor* tensor = Weights(input)) {
      weights.push_back({std::string(member), *tensor, dtype});
    }
  }
  return weights;
}

bool Emitter::FitsLayer(const LazyTensor* weight) {
  const HeldWeights* const held = translator_.held_weights();
  return weight && (!held || held->FitsAnotherLayer(*weight));
}

std::string Emitter::Layer(std::string type, std::string initializer,
                           std::vector<Weight> weights) {
  std::string name =
      translator_.AddField({name_, std::move(type), std::move(initializer),
                            node_.original_name, weights});
  // Another name is that of an equal layer, which holds nothing anew.
  if (HeldWeights* const held = translator_.held_weights();
      held && name == name_) {
    for (const Weight& weight : weights) held->CountLayer(weight.tensor);
  }
  return name;
}

void Emitter::Define(int output, const Term& given) {
  given_outputs_.insert(output);
  const graph::Type& type = translator_.model().TypeOf(node_.output(output));
  const Term term = given.dtype == DATA_TYPE_F32 && IsHalf(type.dtype)
                        ? Rounded(given, type.dtype)
                        : given;
  if (term.rank() > kMaxRank) {
    Refuse(Code("output $0 has too many axes", output));
  } else if ((type.dims && type.rank() != term.rank()) ||
             (type.dtype != DATA_TYPE_UNSPECIFIED &&
              type.dtype != term.dtype)) {
    Refuse(Code("output $0 should be $1, but the inputs give $2 of rank $3",
                output, graph::TypeText(type), DataTypeName(term.dtype),
                term.rank()));
  }
  if (!failed()) translator_.Define(node_.output(output), term);
}

void Emitter::Output(const Term& term, int output) {
  if (!Wants(output) || failed()) return;
  // No variable can hold it until its type is known.
  if (term.is_unranked) return Define(output, term);
  // A weight needs no variable, and later nodes may want it in another form.
  if (term.weight) {
    const std::optional<Term> held =
        HeldAs(term, term.weight->tensor, term.dtype);
    if (held) return Define(output, *held);
  }
  if (target() != Target::kBurn021 && IsPickOfIntegers(term)) {
    return Define(output, term);
  }
  const std::string name = Code("$0_out$1", name_, output + 1);
  // Only scalars and lists have a host type that a variable can take.
  const Term bound = Bind(name, Widen(term.rank() > 1 ? OnDevice(term) : term));
  Define(output, Rounded(bound, term.dtype));
}

void Emitter::Outputs(absl::Span<const Term> types, Statement statement) {
  for (int i = 0; i < types.size(); ++i) {
    statement.names.push_back(Code("$0_out$1", name_, i + 1));
    const Term term = translator_.Declare(statement.names.back(), types[i]);
    if (Wants(i)) Define(i, term);
  }
  translator_.Append(std::move(statement));
}

}  // namespace loadstone::burn
