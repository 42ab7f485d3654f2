#include "core/codegen/burn/emitters/idioms.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/dequantized_tensor.h"
#include "core/codegen/burn/emitters/matrix.h"

namespace loadstone::burn {

namespace {

using graph::Node;
using graph::ValueId;

// The two operands of an Add or a Mul, in both orders. Empty for null.
std::vector<std::pair<ValueId, ValueId>> EitherOrder(const Node* node) {
  if (node == nullptr) return {};
  return {{node->input(0), node->input(1)}, {node->input(1), node->input(0)}};
}

// The `op` that gives `value`, if just one node reads that.
const Node* SoleSource(Emitter& e, ValueId value, absl::string_view op) {
  const Translator& translator = e.translator();
  const Node* node = translator.ProducerOf(value, op);
  return node && translator.UseCount(value) == 1 ? node : nullptr;
}

// An input of an earlier node of the run, as a tensor.
Term Operand(Emitter& e, ValueId value) {
  return OnDevice(e.Value(value, "an operand"));
}

bool IsLastAxis(std::optional<int64_t> axis, int rank) {
  return axis == -1 || axis == rank - 1;
}

// The only element of a constant of integers.
std::optional<int64_t> OnlyInteger(Emitter& e, ValueId value) {
  const Elements* known = e.translator().ElementsOf(value);
  return known && known->ints.size() == 1 ? std::optional(known->ints[0])
                                          : std::nullopt;
}

// The same of floats.
std::optional<float> OnlyFloat(Emitter& e, ValueId value) {
  const Elements* known = e.translator().ElementsOf(value);
  if (known == nullptr || known->floats.size() != 1) return std::nullopt;
  return static_cast<float>(known->floats[0]);
}

// Whether `value` is the first or `second` half of the last axis of `x`, whose
// type is `type`.
bool IsHalfOf(Emitter& e, ValueId value, ValueId x, const Term& type,
              bool second) {
  const Node* slice = SoleSource(e, value, "Slice");
  if (slice == nullptr || slice->input(0) != x ||
      (slice->input(4) != graph::kAbsent &&
       OnlyInteger(e, slice->input(4)) != 1)) {
    return false;
  }
  const int64_t size = type.dims.back();
  const std::optional<int64_t> start = OnlyInteger(e, slice->input(1));
  const std::optional<int64_t> end = OnlyInteger(e, slice->input(2));
  const std::optional<int64_t> axis = OnlyInteger(e, slice->input(3));
  return size > 0 && size % 2 == 0 && IsLastAxis(axis, type.rank()) &&
         (second ? start == size / 2 && end >= size
                 : start == 0 && end == size / 2);
}

// Whether `value` is the negated second half of `x`, and then its first.
bool IsQuarterTurnOf(Emitter& e, ValueId value, ValueId x) {
  const Node* concat = SoleSource(e, value, "Concat");
  const std::optional<Term> type =
      concat ? e.translator().TermOf(x) : std::nullopt;
  if (!type || !type->is_float() || type->rank() == 0 ||
      concat->inputs.size() != 2 ||
      !IsLastAxis(concat->Int("axis"), type->rank())) {
    return false;
  }
  const Node* negation = SoleSource(e, concat->input(0), "Neg");
  return negation && IsHalfOf(e, negation->input(0), x, *type, true) &&
         IsHalfOf(e, concat->input(1), x, *type, false);
}

// A rotary embedding as transformers writes it: `x * cos + turned(x) * sin`.
std::optional<Term> RotaryIdiom(Emitter& e) {
  if (e.op() != "Add") return std::nullopt;
  for (const auto& [left, right] : EitherOrder(&e.node())) {
    for (const auto& [x, cos] : EitherOrder(SoleSource(e, left, "Mul"))) {
      for (const auto& [turned, sin] :
           EitherOrder(SoleSource(e, right, "Mul"))) {
        if (!IsQuarterTurnOf(e, turned, x)) continue;
        const int rank = std::max(e.Input(0).rank(), e.Input(1).rank());
        const auto operand = [&](ValueId value) {
          return Lift(Cast(Operand(e, value), e.Input(0).dtype), rank);
        };
        return operand(x).Then("ops::rotary($0, $1, $2)", operand(cos),
                               operand(sin));
      }
    }
  }
  return std::nullopt;
}

// The scores of an attention before any bias: `query @ key * scale`.
struct Scores {
  ValueId query;
  ValueId key;
  float scale = 1;
};

std::optional<Scores> ReadScores(Emitter& e, ValueId value) {
  const auto scaled = [&](ValueId x, float scale) -> std::optional<Scores> {
    const Node* product = SoleSource(e, x, "MatMul");
    if (product == nullptr || !std::isnormal(scale)) return std::nullopt;
    return Scores{product->input(0), product->input(1), scale};
  };
  for (const auto& [x, factor] : EitherOrder(SoleSource(e, value, "Mul"))) {
    if (const auto number = OnlyFloat(e, factor)) return scaled(x, *number);
  }
  const Node* quotient = SoleSource(e, value, "Div");
  const float divisor =
      quotient ? OnlyFloat(e, quotient->input(1)).value_or(0) : 0;
  return divisor != 0 ? scaled(quotient->input(0), 1 / divisor)
                      : scaled(value, 1);
}

// What `value` is, but for a cast between F32 and 16-bit floats.
ValueId BeforeCast(Emitter& e, ValueId value) {
  const Node* cast = SoleSource(e, value, "Cast");
  if (cast == nullptr) return value;
  const Term from = Operand(e, cast->input(0));
  const Term to = Operand(e, value);
  const bool keeps_width = BitWidth(from.dtype) == BitWidth(to.dtype);
  return Widen(from).dtype == DATA_TYPE_F32 &&
                 Widen(to).dtype == DATA_TYPE_F32 && !keeps_width
             ? cast->input(0)
             : value;
}

// The Softmax that gives `value` once its NaNs are set to 0, as torch does for
// a query that sees no key. Null if there is none.
const Node* GuardedSoftmax(Emitter& e, ValueId value) {
  const Node* where = SoleSource(e, value, "Where");
  const Node* test = where ? SoleSource(e, where->input(0), "IsNaN") : nullptr;
  if (test == nullptr || test->input(0) != where->input(2) ||
      OnlyFloat(e, where->input(1)) != 0.0F ||
      e.translator().UseCount(test->input(0)) != 2) {
    return nullptr;
  }
  return e.translator().ProducerOf(test->input(0), "Softmax");
}

// `softmax(scores + bias) @ value` for operands of one rank, computed in F32.
std::optional<Term> AttentionIdiom(Emitter& e) {
  if (e.op() != "MatMul") return std::nullopt;
  const ValueId weights = BeforeCast(e, e.node().input(0));
  const Node* guarded = GuardedSoftmax(e, weights);
  const Node* softmax = guarded ? guarded : SoleSource(e, weights, "Softmax");
  if (softmax == nullptr) return std::nullopt;
  const ValueId biased = BeforeCast(e, softmax->input(0));
  // Scores that the model narrows may become infinite, and must stay so.
  if (BitWidth(Operand(e, biased).dtype) >
      BitWidth(Operand(e, softmax->input(0)).dtype)) {
    return std::nullopt;
  }
  std::optional<Scores> scores = ReadScores(e, biased);
  ValueId bias = graph::kAbsent;
  for (const auto& [x, addend] : EitherOrder(SoleSource(e, biased, "Add"))) {
    if (scores) break;
    scores = ReadScores(e, x);
    bias = addend;
  }
  if (!scores) return std::nullopt;
  const int rank = e.Input(0).rank();
  const Term query = Widen(Operand(e, scores->query));
  const Term key = Operand(e, scores->key);
  const Term value = e.Tensor(1);
  if (query.dtype != DATA_TYPE_F32 || rank < 2 || query.rank() != rank ||
      key.rank() != rank || value.rank() != rank ||
      !IsLastAxis(softmax->Int("axis"), rank)) {
    return std::nullopt;
  }
  std::optional<Term> addend;
  if (bias != graph::kAbsent) addend = Lift(Widen(Operand(e, bias)), rank);
  return Cast(
      query.Then("ops::attend($0, $1, $2, $3, $4, $5)", Widen(key),
                 Widen(value), scores->scale, addend,
                 guarded ? "ops::softmax_or_zero" : "activation::softmax"),
      e.Input(0).dtype);
}

// A product of floats, `x`, that are quantised on each call, and of weights.
struct DynamicProduct {
  ValueId x;
  // Dequantised.
  LazyTensor weight;
};

// Null unless `value` is a constant of one axis at most.
const LazyTensor* ConstantList(Emitter& e, ValueId value) {
  const LazyTensor* tensor = e.translator().TensorOf(value);
  return tensor && tensor->rank() <= 1 ? tensor : nullptr;
}

// Reads `product` as a MatMulInteger of what DynamicQuantizeLinear gives, times
// the scales of both operands, which is how ONNX Runtime's quantiser writes it.
std::optional<DynamicProduct> ReadDynamicProduct(Emitter& e,
                                                 const Node* product) {
  for (const auto& [floats, scales] : EitherOrder(product)) {
    const Node* cast = SoleSource(e, floats, "Cast");
    const Node* sums =
        cast ? SoleSource(e, cast->input(0), "MatMulInteger") : nullptr;
    if (sums == nullptr) continue;
    const Node* quantizer =
        e.translator().ProducerOf(sums->input(0), "DynamicQuantizeLinear");
    const LazyTensor* codes = e.translator().TensorOf(sums->input(1));
    const LazyTensor* zero = ConstantList(e, sums->input(3));
    if (!quantizer || sums->input(0) != quantizer->output(0) ||
        sums->input(2) == graph::kAbsent ||
        sums->input(2) != quantizer->output(2) || !codes ||
        codes->rank() != 2 || BitWidth(codes->dtype()) != 8 ||
        codes->element_count() == 0 ||
        (!zero && sums->input(3) != graph::kAbsent)) {
      continue;
    }
    for (const auto& [x_scale, weight_scale] :
         EitherOrder(e.translator().ProducerOf(scales, "Mul"))) {
      const LazyTensor* scale = ConstantList(e, weight_scale);
      if (x_scale != quantizer->output(1) || !scale) continue;
      const absl::StatusOr<LazyTensor> weight =
          DequantizedTensor(*codes, zero, scale, 1, 0);
      if (weight.ok() &&
          e.translator().held_weights()->AdmitForm(sums->input(1), *weight)) {
        return DynamicProduct{quantizer->input(0), *weight};
      }
    }
  }
  return std::nullopt;
}

// Such a product, and its bias if the node adds one, is a Linear layer.
std::optional<Term> QuantizedLinearIdiom(Emitter& e) {
  std::optional<DynamicProduct> product;
  const LazyTensor* bias = nullptr;
  if (e.op() == "Mul") product = ReadDynamicProduct(e, &e.node());
  if (e.op() == "Add") {
    const int side = e.Weights(0) ? 1 : 0;
    bias = ConstantList(e, e.node().input(1 - side));
    product = ReadDynamicProduct(e, SoleSource(e, e.node().input(side), "Mul"));
    if (!product || !bias ||
        bias->shape() != Shape{product->weight.shape()[1]} ||
        !e.FitsLayer(&product->weight)) {
      return std::nullopt;
    }
  }
  if (!product) return std::nullopt;
  const Term x = Operand(e, product->x);
  std::vector<Weight> weights = {{"weight", product->weight, DATA_TYPE_F32}};
  if (bias) weights.push_back({"bias", *bias, DATA_TYPE_F32});
  return ThroughLinear(e, x.Is("ops::round_to_bytes($0)", x),
                       std::move(weights));
}

// A product with dequantised weights, and its bias, is a Linear layer too.
std::optional<Term> BiasedProductIdiom(Emitter& e) {
  if (e.op() != "Add") return std::nullopt;
  for (const auto& [sums, addend] : EitherOrder(&e.node())) {
    const Node* product = SoleSource(e, sums, "MatMul");
    const std::optional<Weight> matrix =
        product ? DerivedMatrix(e, *product) : std::nullopt;
    if (!matrix) continue;
    const Term bias = e.Value(addend, "an operand");
    if (!bias.weight || bias.dims != Shape{matrix->tensor.shape()[1]}) continue;
    return ThroughLinear(
        e, Cast(Operand(e, product->input(0)), e.Input(0).dtype),
        {*matrix, {"bias", bias.weight->tensor, matrix->dtype}});
  }
  return std::nullopt;
}

// Floats that are quantised to bytes and dequantised again, with one constant
// scale and zero point.
std::optional<Term> FakeQuantizationIdiom(Emitter& e) {
  if (e.op() != "DequantizeLinear") return std::nullopt;
  const Node* quantizer =
      e.translator().ProducerOf(e.node().input(0), "QuantizeLinear");
  if (quantizer == nullptr || quantizer->Int("precision") != 0) {
    return std::nullopt;
  }
  const std::optional<float> scale = OnlyFloat(e, e.node().input(1));
  const std::optional<int64_t> zero = OnlyInteger(e, e.node().input(2));
  const Term x = Operand(e, quantizer->input(0));
  const DataType codes = e.ModelType(0);
  const auto is_f32 = [&](ValueId value) {
    return e.translator().model().TypeOf(value).dtype == DATA_TYPE_F32;
  };
  if (!scale || !std::isnormal(*scale) || !zero || BitWidth(codes) != 8 ||
      scale != OnlyFloat(e, quantizer->input(1)) ||
      zero != OnlyInteger(e, quantizer->input(2)) || x.weight ||
      !absl::c_all_of(std::array{quantizer->input(0), quantizer->input(1),
                                 e.node().output(0)},
                      is_f32)) {
    return std::nullopt;
  }
  for (const int input : {0, 1, 2}) e.Accept(input);
  // With one scale, these make no difference.
  for (const char* name : {"axis", "block_size", "output_dtype"})
    e.Accept(name);
  const int64_t least = (codes == DATA_TYPE_I8 ? -128 : 0) - *zero;
  return x.Is("ops::round_to_steps($0, $1, $2)", x, *scale, least);
}

}  // namespace

bool EmitIdiom(Emitter& e) {
  if (e.target() == Target::kBurn021) return false;
  for (const auto idiom : {RotaryIdiom, AttentionIdiom, QuantizedLinearIdiom,
                           BiasedProductIdiom, FakeQuantizationIdiom}) {
    const std::optional<Term> result = idiom(e);
    if (!result) continue;
    if (e.op() != "DequantizeLinear") {
      e.TensorLike(0, *result);
      e.TensorLike(1, *result);
    }
    e.Output(*result);
    return true;
  }
  return false;
}

}  // namespace loadstone::burn
