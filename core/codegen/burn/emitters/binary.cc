#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/dequantized_tensor.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

// Burn converts a whole exponent to an integer.
constexpr double kMaxScalarExponent = 1e9;

// `pattern` of the two, at one rank; Burn broadcasts the rest.
Term Broadcast(const Term& a, const Term& b, absl::string_view pattern) {
  const int rank = std::max(a.rank(), b.rank());
  return Lift(a, rank).Then(pattern, Lift(b, rank));
}

bool HaveOneShape(const Term& a, const Term& b) {
  return a.is_static() && a.dims == b.dims;
}

// Broadcast() for a `pattern` whose operands NdArray does not broadcast.
Term AtOneShape(const Term& a, const Term& b, absl::string_view pattern) {
  if (HaveOneShape(a, b)) return Broadcast(a, b, pattern);
  return Broadcast(a, b,
                   absl::StrCat("ops::at_one_shape($0, $1, |a, b| ",
                                Code(pattern, "a", "b"), ")"));
}

// Whether a term can be the argument of a method such as add_scalar().
bool IsNativeNumber(const Term& term) {
  return term.on_host && term.is_single() && !term.is_bool();
}

struct Methods {
  absl::string_view of_tensor;
  // With a number on the right, and on the left; empty if there is none.
  absl::string_view of_number;
  absl::string_view of_left_number;
  // Whether every backend broadcasts for `of_tensor`.
  bool broadcasts = true;
};

// The weight `a` less or times a constant that has one element, or one for each
// row. That is how a lowered MatMulNBits goes on from its DequantizeLinear.
std::optional<Term> HeldResult(Emitter& e, const Term& a) {
  const LazyTensor* b = e.Weights(1);
  const bool shifts = e.op() == "Sub";
  if (e.failed() || !a.weight || !b || (!shifts && e.op() != "Mul") ||
      !a.is_float() || a.dtype == DATA_TYPE_F64 || a.rank() == 0 ||
      b->rank() > a.rank()) {
    return std::nullopt;
  }
  const absl::StatusOr<LazyTensor> result =
      DequantizedTensor(a.weight->tensor, shifts ? b : nullptr,
                        shifts ? nullptr : b, -1, a.dims.back());
  const std::optional<Term> held = HeldAs(a, result, DATA_TYPE_F32);
  return held ? std::optional(Cast(*held, a.dtype)) : std::nullopt;
}

Term Apply(Emitter& e, Kinds kinds, const Methods& methods) {
  const Term a = e.Input(0, kinds);
  e.TensorLike(1, a);
  if (const std::optional<Term> held = HeldResult(e, a)) return *held;
  const Term b = e.Input(1);
  const int rank = std::max(a.rank(), b.rank());
  if (IsNativeNumber(b) && !methods.of_number.empty()) {
    return Lift(OnDevice(a), rank)
        .Then("$0.$1($2)", methods.of_number, b.items[0]);
  }
  if (IsNativeNumber(a) && !methods.of_left_number.empty()) {
    return Lift(OnDevice(b), rank)
        .Then("$0.$1($2)", methods.of_left_number, a.items[0]);
  }
  return (methods.broadcasts ? Broadcast : AtOneShape)(
      OnDevice(a), OnDevice(b), absl::StrCat("$0.", methods.of_tensor, "($1)"));
}

void Arithmetic(Emitter& e, Kinds kinds, const Methods& methods) {
  e.Output(Apply(e, kinds, methods));
}

// `mirrored` is the method with its sides swapped.
void Compare(Emitter& e, absl::string_view method, absl::string_view mirrored) {
  const Kinds kinds = e.op() == "Equal" ? kAny : kNumber;
  e.Output(Apply(e, kinds,
                 {method, absl::StrCat(method, "_elem"),
                  absl::StrCat(mirrored, "_elem")})
               .Typed(DATA_TYPE_BOOL));
}

void Bitwise(Emitter& e, absl::string_view method) {
  Arithmetic(e, kInt, {.of_tensor = method, .broadcasts = false});
}

void BitShift(Emitter& e) {
  const Term x = e.Tensor(0, kInt);
  const Term shift = e.TensorLike(1, x);
  const bool left =
      e.Choose("direction", {{"LEFT", "left"}, {"RIGHT", "right"}}) == "left";
  REQUIRE(e, KindOf(x.dtype) == TypeKind::kUnsigned,
          "only unsigned integers can be shifted");
  // A shift by the whole width or more gives 0, where Rust's would wrap.
  const Term too_far = e.Let(
      "too_far", shift.Then("$0.greater_equal_elem($1)", BitWidth(x.dtype))
                     .Typed(DATA_TYPE_BOOL));
  const Term bounded =
      e.Let("shift", shift.Then("$0.mask_fill($1, 0)", too_far));
  // Flex shifts a u64 as if it had a sign, so that is done by division.
  const Term shifted =
      AtOneShape(x, bounded,
                 left ? "$0.bitwise_left_shift($1)"
                 : x.dtype == DATA_TYPE_U64
                     ? "$0.div($1.ones_like().bitwise_left_shift($1))"
                     : "$0.bitwise_right_shift($1)");
  e.Output(shifted.Then("$0.mask_fill($1, 0)", Lift(too_far, shifted.rank())));
}

void Mod(Emitter& e) {
  const Term a = e.Tensor(0, kNumber);
  const Term b = e.TensorLike(1, a);
  const bool truncates = e.Flag("fmod");
  REQUIRE(e, truncates || !a.is_float(), "floats need fmod=1");
  if (!truncates)
    return Arithmetic(e, kInt,
                      {.of_tensor = "remainder",
                       .of_number = "remainder_scalar",
                       .broadcasts = false});
  const absl::string_view of_floats =
      HaveOneShape(a, b) ? "ops::float_remainder($0, $1)"
                         : "ops::at_one_shape($0, $1, ops::float_remainder)";
  e.Output(
      Broadcast(a, b, a.is_float() ? of_floats : "$0.sub($0.div($1).mul($1))"));
}

void Pow(Emitter& e) {
  const Term x = e.Tensor(0, kNumber);
  const Term exponent = e.Input(1, kNumber);
  RETURN_IF_REFUSED(e);
  if (const Elements* known = e.Known(1); known && IsNativeNumber(exponent)) {
    const double power =
        exponent.is_float() ? known->floats[0] : known->ints[0];
    const Term base = Lift(x, exponent.rank());
    if (x.is_float() && std::fabs(power) < kMaxScalarExponent) {
      return e.Output(base.Then("$0.powf_scalar($1)", exponent.items[0]));
    }
    if (!exponent.is_float() && power >= 0 && power < kMaxScalarExponent) {
      return e.Output(base.Then("$0.powi_scalar($1)", exponent.items[0]));
    }
  }
  const DataType work =
      x.is_float() && x.dtype == exponent.dtype ? x.dtype : DATA_TYPE_F64;
  e.Output(Cast(
      AtOneShape(Cast(x, work), Cast(OnDevice(exponent), work), "$0.powf($1)"),
      x.dtype));
}

void PRelu(Emitter& e) {
  const Term x = e.Tensor(0, kNumber);
  e.Output(Broadcast(x, e.TensorLike(1, x),
                     "$0.mask_where($0.lower_elem(0), $0.mul($1))"));
}

// Combines any number of inputs, two at a time.
Term Fold(Emitter& e, absl::string_view of_floats, absl::string_view of_ints) {
  Term result = e.Tensor(0, of_ints.empty() ? kFloat : kNumber);
  for (int i = 1; i < e.input_count(); ++i) {
    if (i > 1) result = e.Let("partial", result);
    result = Broadcast(result, e.TensorLike(i, result),
                       result.is_float() ? of_floats : of_ints);
  }
  return result;
}

void Mean(Emitter& e) {
  e.Output(
      Fold(e, "$0.add($1)", "").Then("$0.div_scalar($1)", e.input_count()));
}

void Where(Emitter& e) {
  const Term mask = e.Tensor(0, kBool);
  const Term chosen = e.Input(1);
  const Term otherwise = e.TensorLike(2, chosen);
  const Term fallback = e.Input(2);
  const int rank = std::max({mask.rank(), chosen.rank(), otherwise.rank()});
  if (IsNativeNumber(chosen)) {
    return e.Output(Lift(otherwise, rank)
                        .Then("ops::fill_where($0, $1, $2)", Lift(mask, rank),
                              chosen.items[0]));
  }
  if (IsNativeNumber(fallback)) {
    return e.Output(Lift(OnDevice(chosen), rank)
                        .Then("ops::fill_where($0, $1.bool_not(), $2)",
                              Lift(mask, rank), fallback.items[0]));
  }
  e.Output(Lift(otherwise, rank)
               .Then("ops::choose($1, $2, $0)", Lift(mask, rank),
                     Lift(OnDevice(chosen), rank)));
}

}  // namespace

std::vector<Operator> BinaryOperators() {
  return {
      {"Add",
       [](Emitter& e) {
         Arithmetic(e, kNumber, {"add", "add_scalar", "add_scalar"});
       }},
      {"And", [](Emitter& e) { Arithmetic(e, kBool, {"bool_and"}); }},
      {"BitShift", BitShift},
      {"BitwiseAnd", [](Emitter& e) { Bitwise(e, "bitwise_and"); }},
      {"BitwiseOr", [](Emitter& e) { Bitwise(e, "bitwise_or"); }},
      {"BitwiseXor", [](Emitter& e) { Bitwise(e, "bitwise_xor"); }},
      {"Div",
       [](Emitter& e) { Arithmetic(e, kNumber, {"div", "div_scalar"}); }},
      {"Equal", [](Emitter& e) { Compare(e, "equal", "equal"); }},
      {"Greater", [](Emitter& e) { Compare(e, "greater", "lower"); }},
      {"GreaterOrEqual",
       [](Emitter& e) { Compare(e, "greater_equal", "lower_equal"); }},
      {"Less", [](Emitter& e) { Compare(e, "lower", "greater"); }},
      {"LessOrEqual",
       [](Emitter& e) { Compare(e, "lower_equal", "greater_equal"); }},
      {"Max",
       [](Emitter& e) {
         e.Output(Fold(e, "ops::maximum($0, $1)", "$0.max_pair($1)"));
       }},
      {"Mean", Mean},
      {"Min",
       [](Emitter& e) {
         e.Output(Fold(e, "ops::minimum($0, $1)", "$0.min_pair($1)"));
       }},
      {"Mod", Mod},
      {"Mul",
       [](Emitter& e) {
         Arithmetic(e, kNumber, {"mul", "mul_scalar", "mul_scalar"});
       }},
      {"Or", [](Emitter& e) { Arithmetic(e, kBool, {"bool_or"}); }},
      {"PRelu", PRelu},
      {"Pow", Pow},
      {"Sub",
       [](Emitter& e) {
         Arithmetic(e, kNumber, {"sub", "sub_scalar", "neg().add_scalar"});
       }},
      {"Sum", [](Emitter& e) { e.Output(Fold(e, "$0.add($1)", "")); }},
      {"Where", Where},
      {"Xor", [](Emitter& e) { Arithmetic(e, kBool, {"bool_xor"}); }},
  };
}

}  // namespace loadstone::burn
