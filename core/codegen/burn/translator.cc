#include "core/codegen/burn/translator.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "core/base/heap_meter.h"
#include "core/base/text.h"
#include "core/codegen/burn/emitter.h"
#include "core/codegen/burn/emitters/operators.h"
#include "core/graph/ir/walk.h"
#include "core/tensor/fill.h"

namespace loadstone::burn {

namespace {

// Longer lists of integers, and all of floats, belong in the weights file.
constexpr size_t kMaxLiteralList = 16;
constexpr size_t kMaxRefusalTextBytes = 400;
// Generated code indexes, adds and multiplies extents as literals.
constexpr int64_t kMaxKnownExtent = std::numeric_limits<int32_t>::max();

template <typename T>
std::vector<T> FromBytes(absl::string_view bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

// Whether the IR named a constant for its node, as in "lstm1_weight". No
// variable is named so.
bool IsWeightName(absl::string_view name) {
  constexpr size_t kMaxBytes = 64;
  const auto allowed = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c);
  };
  return (absl::ConsumeSuffix(&name, "_weight") ||
          absl::ConsumeSuffix(&name, "_bias")) &&
         !name.empty() && name.size() < kMaxBytes &&
         absl::ascii_islower(name.front()) &&
         absl::ascii_isdigit(name.back()) && absl::c_all_of(name, allowed);
}

std::string WhyNoEmitter(const graph::Node& node) {
  if (!node.current && node.schema != nullptr && node.domain.empty()) {
    return Code("its meaning in opset $0 was not upgraded$1", node.opset,
                node.why_kept.empty()
                    ? "; leave the passes inline_functions, lower_operators "
                      "and upgrade_opset on"
                    : Code(", as $0; export the model with a newer opset",
                           node.why_kept));
  }
  if (!node.why_kept.empty()) {
    return node.why_kept + "; export the model with standard operators only";
  }
  if (graph::HasLowering(node)) {
    return "it was not lowered; leave the passes inline_functions and "
           "lower_operators on";
  }
  if (node.domain == "com.microsoft.nchwc") {
    return "this operator is not supported, as its layout is one processor's; "
           "optimise the model with ORT_ENABLE_EXTENDED, not ORT_ENABLE_ALL";
  }
  return node.domain == "com.microsoft"
             ? "this operator is not supported; export the model with standard "
               "operators only"
             : "this operator is not supported; export the model without it";
}

}  // namespace

std::string WhyUntyped(const graph::Type& type) {
  if (type.kind == graph::Type::Kind::kUnknown ||
      (type.is_tensor() && type.dtype == DATA_TYPE_UNSPECIFIED)) {
    return "has an unknown type";
  }
  if (type.kind == graph::Type::Kind::kSequence && type.element->is_tensor()) {
    const std::string why = WhyUntyped(*type.element);
    return why.empty() ? "" : "holds a tensor that " + why;
  }
  if (!type.is_tensor()) return "is not a tensor or a sequence of tensors";
  if (!IsBurnType(type.dtype)) {
    return absl::StrCat("has type ", DataTypeName(type.dtype),
                        ", which Burn lacks");
  }
  if (type.rank() > kMaxRank) return "has too many axes";
  return type.dims ? "" : "has an unknown rank, and Burn's types need one";
}

Translator::Translator(const graph::Model& model, const CrateOptions& options,
                       const Context& context)
    : model_(model),
      context_(context),
      use_counts_(graph::CountUses(model)),
      target_(options.target),
      custom_operators_(options.custom_operators),
      custom_calls_(*this, model) {
  if (target_ != Target::kBurn021) held_weights_.emplace(*this, model);
}

bool Translator::MayContinue(uint64_t bytes) {
  if (status_.ok()) status_ = ExpectMemory(bytes, context_);
  return status_.ok();
}

uint64_t Translator::BytesToTranslate(const graph::Node& node) const {
  // An emitter makes a few copies of each term, and of the code for it.
  constexpr uint64_t kBytesPerTerm = 3072;
  constexpr uint64_t kBytesPerItem = 96;
  uint64_t bytes = kBytesPerTerm * (node.inputs.size() + node.outputs.size());
  for (const graph::ValueId input : node.inputs) {
    const auto found = terms_.find(input);
    if (found != terms_.end()) {
      bytes += kBytesPerItem * found->second.items.size();
    }
  }
  return bytes;
}

void Translator::Translate(graph::GraphId graph) {
  translated_.insert(graph);
  for (const graph::Node& node : model_.graph(graph).nodes) {
    if (!MayContinue(BytesToTranslate(node))) return;
    const graph::Node* outer = std::exchange(current_node_, &node);
    Translate(node);
    current_node_ = outer;
  }
}

void Translator::Translate(const graph::Node& node) {
  std::string reason;
  if (const EmitFunction emit = FindEmitter(node.op())) {
    Emitter emitter(*this, node);
    emitter.Run(emit);
    if (!emitter.failed()) {
      for (const graph::ValueId output : node.outputs) {
        if (output != graph::kAbsent) producers_[output] = &node;
      }
      return;
    }
    reason = emitter.reason();
  } else if (node.why_kept.empty() || !FollowsRefusal(node)) {
    // Otherwise the pass may only have lacked the type of that input.
    reason = WhyNoEmitter(node);
  }
  if (!reason.empty() && SupplyOrRefuse(node, reason)) return;
  for (const graph::GraphId body : node.Subgraphs()) {
    if (translated_.contains(body)) continue;
    Assume(model_.graph(body).inputs);
    Translate(body);
  }
  Assume(node.outputs);
}

bool Translator::SupplyOrRefuse(const graph::Node& node,
                                const std::string& reason) {
  const std::optional<std::string> obstacle = custom_calls_.Obstacle(node);
  if (custom_operators_ && !obstacle) {
    if (FollowsRefusal(node)) return false;
    custom_calls_.Call(node, reason);
    return true;
  }
  const std::string advice = obstacle.value_or(
      "--custom-ops (custom_operators) lets you write the node yourself");
  Refusal refusal{node.name, node.original_name, graph::OperatorName(node),
                  absl::StrCat(reason, advice.empty() ? "" : "; ", advice)};
  // The user knows only the node in the file, which is blamed once.
  if (node.lowered_from) {
    if (!refused_sources_.insert(node.lowered_from.get()).second) return false;
    refusal.reason = Code("in the $0 that it is written with, $1",
                          refusal.op_type, refusal.reason);
    refusal.op_type = *node.lowered_from;
  }
  Refuse(std::move(refusal));
  return false;
}

bool Translator::WasRefused(graph::ValueId value) const {
  return value != graph::kAbsent && !refusals_.empty() &&
         !terms_.contains(value) && !model_.FindConstant(value);
}

bool Translator::FollowsRefusal(const graph::Node& node) const {
  return absl::c_any_of(
      node.inputs, [&](graph::ValueId input) { return WasRefused(input); });
}

void Translator::Warn(absl::string_view warning) {
  if (!absl::c_linear_search(warnings_, warning))
    warnings_.emplace_back(warning);
}

void Translator::Assume(absl::Span<const graph::ValueId> values) {
  for (const graph::ValueId value : values) {
    if (const std::optional<Term> type = InferredType(value)) {
      Define(value, type->Is("refused"));
    }
  }
}

void Translator::Refuse(Refusal refusal) {
  for (std::string* text : {&refusal.node, &refusal.original_name,
                            &refusal.op_type, &refusal.reason}) {
    *text = Abbreviate(Printable(*text), kMaxRefusalTextBytes);
  }
  refusals_.push_back(std::move(refusal));
}

void Translator::OpenBlock(bool repeats) {
  open_blocks_.push_back({.repeats = repeats});
  loop_depth_ += repeats;
}

Block Translator::CloseBlock(std::string ending) {
  Block block = std::move(open_blocks_.back());
  open_blocks_.pop_back();
  loop_depth_ -= block.repeats;
  block.ending = std::move(ending);
  return block;
}

void Translator::Append(Statement statement) {
  statement.node = current_node_;
  open_blocks_.back().statements.push_back(std::move(statement));
}

Term Translator::Admit(const Term& variable, const std::string& name) {
  std::vector<std::string> fixed;
  fixed.reserve(variable.dims.size());
  for (const int64_t extent : variable.dims) {
    fixed.push_back(extent >= 0 ? Code("Some($0)", extent) : "None");
  }
  if (absl::c_count(fixed, "None") < variable.rank()) {
    Append({.code = Code(variable.is_sequence
                             ? "ops::expect_sequence_dims(\"$0\", &$0, $1)"
                             : "ops::expect_dims(\"$0\", $0.dims(), $1)",
                         variable, fixed)});
  }
  if (variable.is_bool()) return variable;
  const Term wide = Widen(variable.Is(
      variable.is_sequence
          ? "$0.into_iter().map(|item| item.cast($1)).collect::<Vec<_>>()"
          : "$0.cast($1)",
      variable, BurnDType(variable.dtype)));
  Append({.names = {name}, .code = wide.code});
  return Rounded(Declare(name, wide), variable.dtype);
}

std::string Translator::ClaimName(absl::string_view stem,
                                  absl::string_view preferred) {
  constexpr size_t kMaxDigits = 10;
  absl::string_view number = preferred;
  if (absl::ConsumePrefix(&number, stem) && !number.empty() &&
      number.size() <= kMaxDigits &&
      absl::c_all_of(number, absl::ascii_isdigit) &&
      claimed_names_.emplace(preferred).second) {
    return std::string(preferred);
  }
  std::string name;
  do {
    name = absl::StrCat(stem, ++name_counters_[stem]);
  } while (!claimed_names_.insert(name).second);
  return name;
}

Term Translator::Declare(const std::string& name, const Term& type) {
  program_.variables[name] = {RustType(type), type.on_host, loop_depth_};

  Term term = type.Is("$0", name);
  if (!type.on_host) return term;
  // Keep tracking the literals, because rustc sees through the variable too;
  // see MayUpsetRustc() in emitters/host_values.cc.
  term.items = type.items;
  term.items.resize(type.rank() == 0 ? 1 : type.dims[0]);
  for (size_t i = 0; i < term.items.size(); ++i) {
    if (type.dtype == DATA_TYPE_I64 && IsLiteral(term.items[i])) continue;
    term.items[i] = type.rank() == 0 ? name : Code("$0[$1]", name, i);
  }
  return term;
}

std::string Translator::AddField(Field field) {
  std::vector<LazyTensor> tensors;
  tensors.reserve(field.weights.size());
  std::string form = field.initializer;
  for (const Weight& weight : field.weights) {
    tensors.push_back(weight.tensor);
    absl::StrAppend(&form, " ", DataTypeName(weight.dtype));
  }
  const size_t index = program_.fields.size();
  if (!tensors.empty()) {
    const auto [equal, added] = equal_fields_.try_emplace(
        std::pair(std::move(form), std::move(tensors)), index);
    if (!added) return program_.fields[equal->second].name;
  }
  program_.field_index[field.name] = index;
  return program_.fields.emplace_back(std::move(field)).name;
}

void Translator::Define(graph::ValueId value, Term term) {
  const std::optional<Term> inferred = InferredType(value);
  if (inferred && inferred->rank() == term.rank() && !term.on_host) {
    for (int i = 0; i < term.rank(); ++i) {
      if (inferred->dims[i] >= 0) term.dims[i] = inferred->dims[i];
    }
  }
  terms_[value] = std::move(term);
}

std::optional<Term> Translator::TermOf(graph::ValueId value) {
  if (const auto found = terms_.find(value); found != terms_.end()) {
    return found->second;
  }
  std::optional<Term> term = ConstantTerm(value);
  if (term) terms_[value] = *term;
  return term;
}

const graph::Node* Translator::ProducerOf(graph::ValueId value) const {
  const auto found = producers_.find(value);
  return found == producers_.end() ? nullptr : found->second;
}

const graph::Node* Translator::ProducerOf(graph::ValueId value,
                                          absl::string_view op) const {
  const graph::Node* node = ProducerOf(value);
  return node && node->op() == op ? node : nullptr;
}

std::optional<Term> Translator::InferredType(graph::ValueId value) const {
  const graph::Type& whole = model_.TypeOf(value);
  if (!WhyUntyped(whole).empty()) return std::nullopt;
  const graph::Type& type = whole.is_tensor() ? whole : *whole.element;
  Term term = Term::Of(type.dtype, type.rank());
  term.is_sequence = !whole.is_tensor();
  for (int i = 0; i < type.rank(); ++i) {
    const int64_t extent = (*type.dims)[i].number();
    if (extent <= kMaxKnownExtent) term.dims[i] = extent;
  }
  return term;
}

std::optional<Term> Translator::ConstantTerm(graph::ValueId value) {
  const graph::Constant* constant = model_.FindConstant(value);
  if (!constant || !WhyUntyped(constant->type()).empty()) return std::nullopt;
  const Term type = {"", constant->dtype(), constant->shape()};
  if (!type.is_filled()) {
    return type.rank() == 1 ? HostList(type.dtype, {})
                            : Full(type, Spell(type.dims), "0");
  }
  const bool is_short_list =
      !type.is_float() && type.rank() == 1 && type.dims[0] <= kMaxLiteralList;
  const Elements* elements =
      type.is_single() || is_short_list ? ElementsOf(value) : nullptr;
  if (!elements) return WeightTerm(value, constant->tensor());

  std::vector<std::string> items;
  items.reserve(elements->ints.size() + elements->floats.size());
  for (const int64_t number : elements->ints) {
    items.push_back(IntLiteral(number, type.dtype));
  }
  for (const double number : elements->floats) {
    items.push_back(FloatLiteral(number, type.dtype));
  }
  if (type.rank() == 0) return HostScalar(type.dtype, items[0]);
  Term term = HostList(type.dtype, std::move(items));
  term.dims = type.dims;
  return term;
}

Term Translator::WeightTerm(graph::ValueId constant, const LazyTensor& tensor) {
  return held_weights_ ? held_weights_->Hold(constant, tensor)
                       : AddTensorField(constant, tensor, tensor.dtype());
}

Term Translator::AddTensorField(graph::ValueId constant,
                                const LazyTensor& tensor, DataType dtype) {
  const graph::Value& value = model_.values[constant];
  Term type = {"", dtype, tensor.shape()};
  const absl::StatusOr<LazyTensor> stored =
      type.rank() == 0 ? tensor.Reshape({1}) : tensor;
  status_.Update(stored.status());
  if (!stored.ok()) return type;
  const bool keeps_name =
      IsWeightName(value.name) && claimed_names_.insert(value.name).second;
  const std::string name =
      keeps_name ? value.name : ClaimName("constant", value.name);
  const bool trainable =
      IsFloat(model_.FindConstant(constant)->dtype()) && !value.is_literal;
  return type.Is("$0.val()", AddField({name,
                                       Code("Param<$0>", RustType(type)),
                                       Code("ops::$0_weight($1, device)",
                                            trainable ? "trainable" : "zero",
                                            stored->shape()),
                                       value.original_name,
                                       {{"", *stored, type.dtype}}}));
}

const LazyTensor* Translator::TensorOf(graph::ValueId value) const {
  const graph::Constant* constant = model_.FindConstant(value);
  return constant && !constant->is_strings() ? &constant->tensor() : nullptr;
}

const Elements* Translator::ElementsOf(graph::ValueId value) {
  const LazyTensor* tensor = TensorOf(value);
  if (tensor == nullptr) return nullptr;
  const auto [entry, added] = elements_.try_emplace(value);
  if (added) entry->second = Read(*tensor);
  return entry->second ? &*entry->second : nullptr;
}

std::optional<Elements> Translator::Read(const LazyTensor& tensor,
                                         int64_t most) {
  const DataType dtype = tensor.dtype();
  if (!IsBurnType(dtype) || tensor.element_count() > most) {
    return std::nullopt;
  }
  const DataType wide = IsFloat(dtype)           ? DATA_TYPE_F64
                        : dtype == DATA_TYPE_U64 ? DATA_TYPE_U64
                                                 : DATA_TYPE_I64;
  const absl::StatusOr<LazyTensor> cast = tensor.Cast(wide);
  const absl::StatusOr<std::string> bytes =
      cast.ok() ? FillString(*cast, context_) : cast.status();
  status_.Update(bytes.status());
  if (!bytes.ok()) return std::nullopt;
  if (IsFloat(dtype)) return Elements{.floats = FromBytes<double>(*bytes)};
  Elements elements{.ints = FromBytes<int64_t>(*bytes)};
  const auto wrapped = [](int64_t number) { return number < 0; };
  if (dtype == DATA_TYPE_U64 && absl::c_any_of(elements.ints, wrapped)) {
    return std::nullopt;
  }
  return elements;
}

}  // namespace loadstone::burn
