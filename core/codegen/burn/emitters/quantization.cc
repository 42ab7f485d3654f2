#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/convolution.h"
#include "core/codegen/burn/emitters/matrix.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

// An integer input. A constant of a type that Burn lacks is stored as I8.
Term Quantized(Emitter& e, int input) {
  const LazyTensor* weights = e.Weights(input);
  if (weights && IsInteger(weights->dtype()) && !IsBurnType(weights->dtype())) {
    if (const absl::StatusOr<LazyTensor> bytes = weights->Cast(DATA_TYPE_I8);
        bytes.ok()) {
      e.Accept(input);
      return e.translator().AddTensorField(e.node().input(input), *bytes);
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

// Input `input` less the zero point in `zero_input`, if there is one, as
// `work`.
Term Centered(Emitter& e, int input, int zero_input, DataType work,
              int64_t axis, int64_t block = 0) {
  const Term x = Quantized(e, input);
  Term wide = Cast(x, work);
  if (!e.Has(zero_input)) return wide;
  return wide.Is(
      "$0.sub($1)", wide,
      Cast(Spread(e, Quantized(e, zero_input), x, axis, block), work));
}

void DequantizeLinear(Emitter& e) {
  const int64_t axis = e.Int("axis");
  const int64_t block = e.Count("block_size", 0);
  const Term scale =
      Spread(e, e.Tensor(1, kFloat), Quantized(e, 0), axis, block);
  const DataType dtype = TypeOr(e, "output_dtype", scale.dtype);
  REQUIRE(e, IsFloat(dtype) && IsBurnType(dtype),
          "output_dtype is not a float type that Burn has");
  e.Output(Cast(Centered(e, 0, 2, DATA_TYPE_F32, axis, block)
                    .Then("$0.mul($1)", Cast(scale, DATA_TYPE_F32)),
                dtype));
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

// The exact sums of an integer product. F64 holds them, and every backend that
// has it multiplies it.
Term IntegerProduct(Emitter& e, int a_zero, int b, int b_zero) {
  return MatrixProduct(e, Centered(e, 0, a_zero, DATA_TYPE_F64, -2),
                       Centered(e, b, b_zero, DATA_TYPE_F64, -1));
}

Term IntegerConvolution(Emitter& e, int x_zero, int weight, int weight_zero,
                        const std::optional<Term>& bias) {
  return Convolve(e, Centered(e, 0, x_zero, DATA_TYPE_F64, 1),
                  Centered(e, weight, weight_zero, DATA_TYPE_F64, 0), bias);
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
  std::optional<Term> bias = e.OptionalLike(8, Term::Of(DATA_TYPE_I32, 1), 1);
  if (bias) bias = Cast(*bias, DATA_TYPE_F64);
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
