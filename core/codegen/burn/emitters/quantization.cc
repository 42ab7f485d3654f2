#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/convolution.h"
#include "core/codegen/burn/emitters/dequantized_tensor.h"
#include "core/codegen/burn/emitters/matrix.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

constexpr int64_t kMaxZeroPoints = 1 << 16;

// An integer input. A constant of a type that Burn lacks is stored as I8.
Term Quantized(Emitter& e, int input) {
  const LazyTensor* weights = e.Weights(input);
  if (weights && IsInteger(weights->dtype()) && !IsBurnType(weights->dtype())) {
    if (const absl::StatusOr<LazyTensor> bytes = weights->Cast(DATA_TYPE_I8);
        bytes.ok()) {
      e.Accept(input);
      return e.translator().WeightTerm(e.node().input(input), *bytes);
    }
  }
  return e.Tensor(input, kInt);
}

// A scale or zero point of the whole of `x`, or of each place along `axis`, or
// of each `block` of them, shaped to broadcast against it.
Term Spread(Emitter& e, const Term& parameter, const Term& x, int64_t axis,
            int64_t block = 0) {
  if (parameter.is_single() && parameter.rank() <= std::max(x.rank(), 1)) {
    return x.rank() == 0 ? parameter.Ranked(0) : Lift(parameter, x.rank());
  }
  const int along = e.Axis(axis, x.rank());
  if (parameter.rank() != (block > 0 ? x.rank() : 1)) {
    e.Refuse("a scale or zero point has a rank that is not supported");
  }
  if (e.failed()) return parameter;
  if (block == 0) return AlongAxis(parameter, along, x.rank());
  return parameter.Then("ops::repeat_blocks($0, $1, $2, $3)", along, block,
                        x.Extent(along));
}

// Rounds floats, adds `zero` if there is one, and saturates to `dtype`.
Term Saturate(Emitter& e, const Term& x, const std::optional<Term>& zero,
              DataType dtype) {
  const int bits = BitWidth(dtype);
  if (!IsInteger(dtype) || (bits != 8 && bits != 16)) {
    e.Refuse(Code("quantising to $0 is not supported", DataTypeName(dtype)));
    return x;
  }
  const int least = KindOf(dtype) == TypeKind::kSigned ? -(1 << (bits - 1)) : 0;
  Term rounded = Widen(x).Then("$0.round()");
  if (zero) rounded = rounded.Then("$0.add($1)", Cast(*zero, rounded.dtype));
  return Cast(rounded.Then("$0.clamp($1, $2)", least, least + (1 << bits) - 1),
              dtype);
}

// The type that an attribute names, unless it is 0.
DataType TypeOr(Emitter& e, absl::string_view attribute, DataType fallback) {
  return e.Int(attribute) == 0 ? fallback
                               : graph::FromOnnxType(e.Int(attribute));
}

void QuantizeLinear(Emitter& e) {
  // It bears only on 8-bit floats.
  e.Accept("saturate");
  const Term x = e.Tensor(0, kNumber);
  const int64_t axis = e.Int("axis");
  const int64_t block = e.Count("block_size", 0);
  const Term scale = Spread(e, e.Tensor(1, kFloat), x, axis, block);
  std::optional<Term> zero;
  if (e.Has(2)) zero = Spread(e, e.Tensor(2, kInt), x, axis, block);
  const DataType work = TypeOr(e, "precision", scale.dtype);
  REQUIRE(e, IsFloat(work) && IsBurnType(work),
          "precision is not a float type that Burn has");
  e.Output(
      Saturate(e, Cast(x, work).Then("$0.div($1)", Cast(scale, work)), zero,
               TypeOr(e, "output_dtype", zero ? zero->dtype : DATA_TYPE_U8)));
}

// The weight `x` less the constant in `zero_input`, if there is one, and times
// `scale`. Nothing if that must wait until the model runs.
std::optional<Term> HeldDequantized(Emitter& e, const Term& x, int zero_input,
                                    const LazyTensor* scale, int64_t axis,
                                    int64_t block) {
  const LazyTensor* zero = e.Weights(zero_input);
  if (e.failed() || !x.weight || (e.Has(zero_input) && !zero)) {
    return std::nullopt;
  }
  absl::StatusOr<LazyTensor> tensor =
      DequantizedTensor(x.weight->tensor, zero, scale, axis, block);
  if (!scale) {
    // Every precision that weights can be stored in holds -255 to 255 exactly.
    if (BitWidth(x.dtype) > 8 || (zero && zero->dtype() != x.dtype)) {
      return std::nullopt;
    }
    if (tensor.ok()) tensor = tensor->Cast(DATA_TYPE_F16);
  }
  return HeldAs(x, tensor, DATA_TYPE_F32);
}

// `x.method(parameter)`, where `parameter` is input `input` once it is spread.
Term ByParameter(Emitter& e, const Term& x, absl::string_view method, int input,
                 const Term& parameter) {
  const std::optional<Term> given =
      e.translator().TermOf(e.node().input(input));
  return given && given->on_host && given->is_single()
             ? x.Is("$0.$1_scalar($2)", x, method, given->items[0])
             : x.Is("$0.$1($2)", x, method, Cast(parameter, x.dtype));
}

// Input `input` less the zero point in `zero_input`, if there is one, as
// `work`.
Term Centered(Emitter& e, int input, int zero_input, DataType work,
              int64_t axis, int64_t block = 0) {
  const Term x = Quantized(e, input);
  Term wide = Cast(x, work);
  if (!e.Has(zero_input)) return wide;
  const Term zero = Spread(e, Quantized(e, zero_input), x, axis, block);
  const std::optional<Term> held =
      HeldDequantized(e, x, zero_input, nullptr, axis, block);
  return held ? Cast(*held, work)
              : ByParameter(e, wide, "sub", zero_input, zero);
}

void DequantizeLinear(Emitter& e) {
  const int64_t axis = e.Int("axis");
  const int64_t block = e.Count("block_size", 0);
  const Term x = Quantized(e, 0);
  const Term scale = Spread(e, e.Tensor(1, kFloat), x, axis, block);
  const DataType dtype = TypeOr(e, "output_dtype", scale.dtype);
  REQUIRE(e, IsFloat(dtype) && IsBurnType(dtype),
          "output_dtype is not a float type that Burn has");
  const Term centered = Centered(e, 0, 2, DATA_TYPE_F32, axis, block);
  const std::optional<Term> held =
      e.Weights(1) ? HeldDequantized(e, x, 2, e.Weights(1), axis, block)
                   : std::nullopt;
  e.Output(
      Cast(held ? *held : ByParameter(e, centered, "mul", 1, scale), dtype));
}

void DynamicQuantizeLinear(Emitter& e) {
  const Term x = e.TensorLike(0, Term::Of(DATA_TYPE_F32, 0));
  const Term low = e.Let("low", x.Then("$0.min().clamp_max(0)").Ranked(0));
  const Term span =
      e.Let("span", x.Then("$0.max().clamp_min(0).sub($1)", low).Ranked(0));
  const Term scale = e.Let(
      "scale", span.Then("$0.div_scalar(255).mask_fill($0.equal_elem(0), 1)"));
  const Term zero =
      e.Let("zero", Saturate(e, low.Then("$0.neg().div($1)", scale),
                             std::nullopt, DATA_TYPE_U8));
  e.Output(Saturate(e, x.Then("$0.div($1)", Lift(scale, x.rank())),
                    Lift(zero, x.rank()), DATA_TYPE_U8));
  e.Output(scale, 1);
  e.Output(zero, 2);
}

// How far from its zero point an element of `input` can lie. Nothing unless
// both are bytes of one type.
std::optional<int64_t> Reach(Emitter& e, int input, int zero_input) {
  constexpr int64_t kSpan = 255;
  const DataType dtype = Quantized(e, input).dtype;
  if (BitWidth(dtype) != 8 ||
      (e.Has(zero_input) && Quantized(e, zero_input).dtype != dtype)) {
    return std::nullopt;
  }
  const int64_t least = dtype == DATA_TYPE_I8 ? -128 : 0;
  const auto from = [&](int64_t zero) {
    return std::max(zero - least, least + kSpan - zero);
  };
  if (!e.Has(zero_input)) return from(0);
  const LazyTensor* zeros = e.Weights(zero_input);
  const std::optional<Elements> known =
      zeros ? e.translator().Read(*zeros, kMaxZeroPoints) : std::nullopt;
  if (!known || known->ints.empty()) return kSpan;
  return std::max(from(*absl::c_min_element(known->ints)),
                  from(*absl::c_max_element(known->ints)));
}

// How many products of inputs 0 and `b`, less their zero points, F32 always
// sums exactly, in whatever order. It is 0 where F64 is to be used throughout.
int64_t ExactRun(Emitter& e, int a_zero, int b, int b_zero) {
  constexpr int64_t kLargestExactSum = int64_t{1} << 24;
  if (e.target() == Target::kBurn021) return 0;
  const std::optional<int64_t> a_reach = Reach(e, 0, a_zero);
  const std::optional<int64_t> b_reach = Reach(e, b, b_zero);
  return a_reach && b_reach ? kLargestExactSum / (*a_reach * *b_reach) : 0;
}

// The exact sums of an integer product. Backends multiply floats much faster
// than integers, and F64 holds any such sum.
Term IntegerProduct(Emitter& e, int a_zero, int b, int b_zero) {
  const int64_t run = ExactRun(e, a_zero, b, b_zero);
  const DataType work = run > 0 ? DATA_TYPE_F32 : DATA_TYPE_F64;
  const Term left = Centered(e, 0, a_zero, work, -2);
  const Term right = Centered(e, b, b_zero, work, -1);
  return run > 0 ? IntegerMatrixProduct(e, left, right, run)
                 : MatrixProduct(e, left, right);
}

// The same for a convolution. `bias` is I32.
Term IntegerConvolution(Emitter& e, int x_zero, int weight, int weight_zero,
                        const std::optional<Term>& bias) {
  // What is left of the run for each element of a filter must be 1 or more.
  int64_t run = ExactRun(e, x_zero, weight, weight_zero);
  if (run > 0) {
    const Term filters = Quantized(e, weight);
    for (int axis = 1; axis < filters.rank(); ++axis) {
      run = filters.dims[axis] > 0 ? run / filters.dims[axis] : 0;
    }
  }
  const DataType work = run > 0 ? DATA_TYPE_F32 : DATA_TYPE_F64;
  const Term x = Centered(e, 0, x_zero, work, 1);
  const Term filters = Centered(e, weight, weight_zero, work, 0);
  if (!bias) return Convolve(e, x, filters, std::nullopt);
  if (e.target() == Target::kBurn021) {
    return Convolve(e, x, filters, Cast(*bias, work));
  }
  Term sums = Cast(Convolve(e, x, filters, std::nullopt), DATA_TYPE_I32);
  if (e.failed()) return sums;
  return sums.Then("$0.add($1)", AlongAxis(*bias, 1, sums.rank()));
}

// Quantises the `sums` of a QLinear operator. Its second operand may have a
// scale for each place along `axis` of them.
void Requantize(Emitter& e, const Term& sums, int64_t axis) {
  const auto whole = [&](int input, Kinds kinds) {
    const Term parameter = e.Tensor(input, kinds);
    if (!parameter.is_single())
      e.Refuse(Code("input $0 must have just one element", input));
    return Spread(e, parameter, sums, axis);
  };
  const Term factor =
      Widen(whole(1, kFloat))
          .Then("$0.mul($1).div($2)",
                Widen(Spread(e, e.TensorLike(4, e.Input(1)), sums, axis)),
                Widen(whole(6, kFloat)));
  e.TensorLike(6, e.Input(1));
  const Term zero = whole(7, kInt);
  e.Output(Saturate(e, Cast(sums, factor.dtype).Then("$0.mul($1)", factor),
                    zero, zero.dtype));
}

void QLinearMatMul(Emitter& e) {
  REQUIRE(e, e.Input(3).rank() > 1 || e.Input(4).is_single(),
          "a vector has no scale for each column");
  Requantize(e, IntegerProduct(e, 2, 3, 5), -1);
}

void QLinearConv(Emitter& e) {
  const std::optional<Term> bias =
      e.OptionalLike(8, Term::Of(DATA_TYPE_I32, 1), 1);
  Requantize(e, IntegerConvolution(e, 2, 3, 5, bias), 1);
}

}  // namespace

std::vector<Operator> QuantizationOperators() {
  return {
      {"ConvInteger",
       [](Emitter& e) {
         e.Output(
             Cast(IntegerConvolution(e, 2, 1, 3, std::nullopt), DATA_TYPE_I32));
       }},
      {"DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear},
      {"MatMulInteger",
       [](Emitter& e) {
         e.Output(Cast(IntegerProduct(e, 2, 1, 3), DATA_TYPE_I32));
       }},
      {"QLinearConv", QLinearConv},
      {"QLinearMatMul", QLinearMatMul},
      {"QuantizeLinear", QuantizeLinear},
  };
}

}  // namespace loadstone::burn
