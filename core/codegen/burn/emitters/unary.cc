#include "core/codegen/burn/emitters/unary.h"

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/integer_casts.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

// For operators that are one expression of $0.
void Map(Emitter& e, Kinds kinds, absl::string_view pattern) {
  e.Output(e.Tensor(0, kinds).Then(pattern));
}

// Burn's method has the operator's name.
void FloatMethod(Emitter& e) {
  e.Output(e.Tensor(0, kFloat).Then("$0.$1()", absl::AsciiStrToLower(e.op())));
}

// Burn's function takes the operator's `alpha`.
void WithAlpha(Emitter& e, absl::string_view function) {
  e.Output(e.Tensor(0, kFloat).Then("activation::$1($0, $2)", function,
                                    e.Float("alpha")));
}

void Celu(Emitter& e) {
  REQUIRE(e, e.Float("alpha") > 0, "alpha must be positive");
  WithAlpha(e, "celu");
}

void Relu(Emitter& e) {
  const Term x = e.Tensor(0, kNumber);
  e.Output(x.Then(x.is_float() ? "$1($0)" : "$0.clamp_min(0)",
                  ReluFunction(e.target())));
}

void Selu(Emitter& e) {
  e.Output(e.Tensor(0, kFloat).Then("activation::elu($0, $1).mul_scalar($2)",
                                    e.Float("alpha"), e.Float("gamma")));
}

void HardSigmoid(Emitter& e) {
  e.Output(e.Tensor(0, kFloat).Then("activation::hard_sigmoid($0, $1, $2)",
                                    e.Float("alpha"), e.Float("beta")));
}

void Swish(Emitter& e) {
  const float alpha = e.Float("alpha");
  e.Output(e.Tensor(0, kFloat).Then(
      alpha == 1 ? "activation::silu($0)"
                 : "$0.mul(activation::sigmoid($0.mul_scalar($1)))",
      alpha));
}

void Shrink(Emitter& e) {
  const float lambda = e.Float("lambd");
  REQUIRE(e, lambda >= 0, "a negative lambd is not supported");
  e.Output(e.Tensor(0, kFloat).Then("activation::shrink($0, $1, $2)", lambda,
                                    e.Float("bias")));
}

void Gelu(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const std::string function =
      e.Choose("approximate", {{"none", "gelu"}, {"tanh", "gelu_approximate"}});
  e.Output(Cast(Widen(x).Then("activation::$1($0)", function), x.dtype));
}

void Softmax(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const int axis = e.Axis(e.Int("axis"), x.rank());
  const absl::string_view function =
      e.op() == "Softmax" ? "activation::softmax" : "ops::log_softmax";
  e.Output(Cast(Widen(x).Then("$1($0, $2)", function, axis), x.dtype));
}

void Hardmax(Emitter& e) {
  const Term x = e.Let("x", e.Tensor(0, kFloat));
  const int axis = e.Axis(e.Int("axis"), x.rank());
  const Term first = x.Then(
      "ops::places(&$0, $1).equal($0.argmax($1).cast(DType::I64))", axis);
  e.Output(Cast(first.Typed(DATA_TYPE_BOOL), x.dtype));
}

void IsNaN(Emitter& e) {
  e.Output(e.Tensor(0, kFloat).Then("$0.is_nan()").Typed(DATA_TYPE_BOOL));
}

void IsInf(Emitter& e) {
  const bool negative = e.Flag("detect_negative");
  const bool positive = e.Flag("detect_positive");
  const absl::string_view pattern =
      negative && positive ? "$0.is_inf()"
      : negative           ? "$0.equal_elem(f64::NEG_INFINITY)"
      : positive           ? "$0.equal_elem(f64::INFINITY)"
                           : "$0.greater_elem(f64::INFINITY)";
  e.Output(e.Tensor(0, kFloat).Then(pattern).Typed(DATA_TYPE_BOOL));
}

// Burn's clamp() panics if its bounds cross, and its one-sided forms lose NaN.
void Clip(Emitter& e) {
  Term x = e.Tensor(0, kNumber);
  std::string bounds[] = {"f64::NEG_INFINITY", "f64::INFINITY"};
  for (const int input : {1, 2}) {
    if (!e.Has(input)) continue;
    e.TensorLike(input, x);
    bounds[input - 1] =
        e.Number(input, x.is_float() ? DATA_TYPE_F64 : x.dtype).code;
  }
  RETURN_IF_REFUSED(e);
  if (!x.is_float()) {
    if (e.Has(1)) x = x.Then("$0.clamp_min($1)", bounds[0]);
    if (e.Has(2)) x = x.Then("$0.clamp_max($1)", bounds[1]);
    return e.Output(x);
  }
  const Elements* low = e.Known(1);
  const Elements* high = e.Known(2);
  if (!e.Has(1) || !e.Has(2) ||
      (low && high && low->floats[0] <= high->floats[0])) {
    return e.Output(x.Then("$0.clamp($1, $2)", bounds[0], bounds[1]));
  }
  e.Output(x.Then("$0.clamp($1, f64::INFINITY).clamp(f64::NEG_INFINITY, $2)",
                  bounds[0], bounds[1]));
}

void CastTo(Emitter& e, DataType dtype) {
  // These bear only on 8-bit floats.
  e.Accept("saturate");
  e.Accept("round_mode");
  const Term x = e.Input(0);
  REQUIRE(e, IsBurnType(dtype), "Burn has no type ", DataTypeName(dtype));
  const graph::ValueId input = e.node().input(0);
  if (e.ModelType(0) == dtype) return e.Output(e.Value(input, "input 0"));
  const Term tensor = OnDevice(x);
  // Integers are rounded to F16 by those readers that must; see
  // RoundsIntegers().
  if (IsInteger(x.dtype) && !e.Weights(0) &&
      e.translator().model().TypeOf(e.node().output(0)).dtype ==
          DATA_TYPE_F16) {
    return e.Output(Cast(tensor, DATA_TYPE_F32));
  }
  const bool stays_wide =
      IsFloat(dtype) || IsTruncatedUnrounded(e.translator(), input);
  e.Output(Cast(stays_wide ? tensor : Cast(tensor, e.ModelType(0)), dtype));
}

void BitCast(Emitter& e) {
  const Term x = e.Tensor(0);
  const DataType dtype = graph::FromOnnxType(e.Int("to"));
  REQUIRE(e,
          IsBurnType(dtype) && dtype != DATA_TYPE_BOOL && !x.is_bool() &&
              BitWidth(dtype) == BitWidth(x.dtype),
          "only numbers of one width can be cast bit for bit");
  const Term type = Term::Of(dtype, x.rank());
  e.Outputs({type},
            {.annotated = true,
             .code = Code("ops::bit_cast($0, $1)", x, BurnDType(dtype))});
}

void Dropout(Emitter& e) {
  e.Accept("seed");
  e.Accept(1);
  e.Accept(2);
  const Term x = e.Tensor(0, kFloat);
  const Elements* ratio = e.Known(1);
  const Elements* training = e.Known(2);
  REQUIRE(e,
          !e.Has(2) ||
              (training && training->ints == std::vector<int64_t>{0}) ||
              (ratio && ratio->floats == std::vector<double>{0}),
          "it may run in training mode, which is random; export the model for "
          "inference");
  e.Output(x);
  e.Output(
      Full(Term::Of(DATA_TYPE_BOOL, x.rank()), Code("$0.dims()", x), "true"),
      1);
}

}  // namespace

std::vector<Operator> UnaryOperators() {
  return {
      {"Abs",
       [](Emitter& e) {
         const Term x = e.Tensor(0, kNumber);
         // Flex has no abs() for unsigned types.
         e.Output(x.Then(KindOf(x.dtype) == TypeKind::kUnsigned ? "$0"
                                                                : "$0.abs()"));
       }},
      {"Acos", FloatMethod},
      {"Acosh", FloatMethod},
      {"Asin", FloatMethod},
      {"Asinh", FloatMethod},
      {"Atan", FloatMethod},
      {"Atanh", FloatMethod},
      {"BitCast", BitCast},
      {"BitwiseNot", [](Emitter& e) { Map(e, kInt, "$0.bitwise_not()"); }},
      {"Cast", [](Emitter& e) { CastTo(e, graph::FromOnnxType(e.Int("to"))); }},
      {"CastLike",
       [](Emitter& e) {
         e.Input(1);
         CastTo(e, e.ModelType(1));
       }},
      {"Ceil", FloatMethod},
      {"Celu", Celu},
      {"Clip", Clip},
      {"Cos", FloatMethod},
      {"Cosh", FloatMethod},
      {"Dropout", Dropout},
      {"Elu", [](Emitter& e) { WithAlpha(e, "elu"); }},
      {"Erf", FloatMethod},
      {"Exp", FloatMethod},
      {"Floor", FloatMethod},
      {"Gelu", Gelu},
      {"HardSigmoid", HardSigmoid},
      {"HardSwish",
       [](Emitter& e) { Map(e, kFloat, "activation::hard_swish($0)"); }},
      {"Hardmax", Hardmax},
      {"Identity", [](Emitter& e) { e.Output(e.Input(0)); }},
      {"IsInf", IsInf},
      {"IsNaN", IsNaN},
      {"LeakyRelu", [](Emitter& e) { WithAlpha(e, "leaky_relu"); }},
      {"Log", FloatMethod},
      {"LogSoftmax", Softmax},
      {"Mish",
       [](Emitter& e) { Map(e, kFloat, "$0.mul(ops::softplus($0).tanh())"); }},
      {"Neg", [](Emitter& e) { Map(e, kNumber, "$0.neg()"); }},
      {"Not", [](Emitter& e) { Map(e, kBool, "$0.bool_not()"); }},
      {"Reciprocal", [](Emitter& e) { Map(e, kFloat, "$0.recip()"); }},
      {"Relu", Relu},
      {"Round", FloatMethod},
      {"Selu", Selu},
      {"Shrink", Shrink},
      {"Sigmoid",
       [](Emitter& e) { Map(e, kFloat, "activation::sigmoid($0)"); }},
      {"Sign", [](Emitter& e) { Map(e, kNumber, "$0.sign()"); }},
      {"Sin", FloatMethod},
      {"Sinh", FloatMethod},
      {"Softmax", Softmax},
      {"Softplus", [](Emitter& e) { Map(e, kFloat, "ops::softplus($0)"); }},
      {"Softsign",
       [](Emitter& e) { Map(e, kFloat, "activation::softsign($0)"); }},
      {"Sqrt", FloatMethod},
      {"Swish", Swish},
      {"Tan", FloatMethod},
      {"Tanh", FloatMethod},
      {"ThresholdedRelu", [](Emitter& e) { WithAlpha(e, "thresholded_relu"); }},
  };
}

}  // namespace loadstone::burn
