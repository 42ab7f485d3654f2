#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

// The input and axes of a Reduce operator.
struct Reduction {
  explicit Reduction(Emitter& e, Kinds kinds)
      : emitter(e), x(e.Tensor(0, kinds)), keeps_axes(e.Flag("keepdims")) {
    const bool empty_means_none = e.Flag("noop_with_empty_axes");
    if (e.Has(1)) axes = e.Axes(e.ConstantInts(1, "the axes"), x.rank());
    if (axes.empty() && !empty_means_none) axes = AxisRange(0, x.rank());
  }

  // Whether it is known to reduce no elements at all.
  bool IsOverNothing() const {
    return absl::c_any_of(axes, [&](int axis) { return x.dims[axis] == 0; });
  }

  // Applies a method such as "sum" over the axes.
  Term Over(const Term& term, absl::string_view method) const {
    if (axes.empty()) return term;
    if (axes.size() == 1) return term.Then("$0.$1_dim($2)", method, axes[0]);
    return term.Then("$0.$1_dims(&$2)", method, axes);
  }

  // `result` still has the axes. `of_nothing` is what no elements reduce to.
  void Finish(Term result, absl::string_view of_nothing) const {
    RETURN_IF_REFUSED(emitter);
    if (IsOverNothing()) {
      REQUIRE(emitter, !of_nothing.empty(), "it reduces an empty axis");
      std::vector<std::string> dims;
      dims.reserve(x.rank());
      for (int axis = 0; axis < x.rank(); ++axis) {
        dims.push_back(absl::c_linear_search(axes, axis) ? "1"
                                                         : x.Extent(axis));
      }
      result = Full(Term::Of(x.dtype, x.rank()), Spell(dims), of_nothing);
    }
    result = Cast(result, x.dtype);
    emitter.Output(keeps_axes ? result : RemoveAxes(result, axes));
  }

  Emitter& emitter;
  Term x;
  bool keeps_axes;
  std::vector<int> axes;
};

constexpr absl::string_view kLeastFloat = "f64::NEG_INFINITY";

// Sums `before` of the input, then takes `after` of that.
void Sum(Emitter& e, Kinds kinds, absl::string_view before,
         absl::string_view after, absl::string_view of_nothing = "0") {
  const Reduction r(e, kinds);
  r.Finish(
      r.Over(ReadyToSum(Widen(r.x).Then(before), r.axes, e.target()), "sum")
          .Then(after),
      of_nothing);
}

void Product(Emitter& e) {
  const Reduction r(e, kNumber);
  r.Finish(r.Over(Widen(r.x), "prod"), "1");
}

void ReduceMean(Emitter& e) {
  const Reduction r(e, kNumber);
  r.Finish(
      r.x.is_float()
          ? r.Over(ReadyToSum(Widen(r.x), r.axes, e.target()), "mean")
          : Cast(r.x, DATA_TYPE_F64).Then("ops::exact_mean($0, &$1)", r.axes),
      "");
}

void Extreme(Emitter& e) {
  const Reduction r(e, kAny);
  const bool greatest = e.op() == "ReduceMax";
  Term x = r.x.is_bool() ? Cast(r.x, DATA_TYPE_I32) : r.x;
  const std::string of_nothing =
      r.x.is_bool()    ? Spell(!greatest)
      : r.x.is_float() ? std::string(greatest ? kLeastFloat : "f64::INFINITY")
      : r.x.dtype == DATA_TYPE_U64
          ? ""
          : Code("$0::$1", NativeType(r.x.dtype), greatest ? "MIN" : "MAX");
  const auto is_open = [&](int axis) { return r.x.dims[axis] < 0; };
  if (!e.failed() && !of_nothing.empty() && absl::c_any_of(r.axes, is_open)) {
    x = x.Then("ops::fill_if_empty($0, &$1, $2)", r.axes, of_nothing);
  }
  r.Finish(r.Over(x, greatest ? "max" : "min"), of_nothing);
}

void LogSumExp(Emitter& e) {
  const Reduction r(e, kFloat);
  r.Finish(Widen(r.x).Then("ops::log_sum_exp($0, &$1)", r.axes), kLeastFloat);
}

void ArgExtreme(Emitter& e) {
  Term x = e.Tensor(0, kNumber);
  const int axis = e.Axis(e.Int("axis"), x.rank());
  REQUIRE(e, x.dtype != DATA_TYPE_U64, "U64 is not supported");
  // Flex searches only signed types.
  if (KindOf(x.dtype) == TypeKind::kUnsigned)
    x = e.Let("x", Cast(x, DATA_TYPE_I64));
  const Term found =
      x.Then(e.Flag("select_last_index")
                 ? "$0.flip([$2]).$1($2).cast(DType::I64).neg()."
                   "add_scalar($3)"
                 : "$0.$1($2).cast(DType::I64)",
             absl::AsciiStrToLower(e.op()), axis, x.SignedExtent(axis, -1))
          .Typed(DATA_TYPE_I64);
  e.Output(e.Flag("keepdims") ? found : RemoveAxes(found, {axis}));
}

void Cumulative(Emitter& e) {
  const Term x = e.Tensor(0, kNumber);
  const std::vector<int> axes = e.Axes(e.ConstantInts(1, "the axis"), x.rank());
  REQUIRE(e, axes.size() == 1, "it needs just one axis");
  const int axis = axes[0];
  const bool reverse = e.Flag("reverse");
  Term result = Widen(reverse ? x.Then("$0.flip([$1])", axis) : x);
  if (e.Flag("exclusive")) {
    std::vector<std::string> shift(x.rank(), "(0, 0)");
    shift[axis] = "(1, -1)";
    result = result.Then("ops::pad_constant($0, $1, $2)", shift,
                         e.op() == "CumSum" ? 0 : 1);
  }
  result = Cast(result.Then("$0.$1($2)", absl::AsciiStrToLower(e.op()), axis),
                x.dtype);
  e.Output(reverse ? result.Then("$0.flip([$1])", axis) : result);
}

void TopK(Emitter& e) {
  // The result is always sorted, which either setting allows.
  e.Flag("sorted");
  const Term x = e.Tensor(0, kNumber);
  const int axis = e.Axis(e.Int("axis"), x.rank());
  // Adding zero makes -0 and 0 a tie.
  const absl::string_view compare =
      x.is_float() ? "($1 + 0.0).total_cmp(&($2 + 0.0))" : "$1.cmp($2)";
  const bool largest = e.Flag("largest");
  const std::string order =
      Code(absl::StrCat("|a: &$0, b: &$0| ", compare), NativeType(x.dtype),
           largest ? "b" : "a", largest ? "a" : "b");
  e.Outputs({Term::Of(x.dtype, x.rank()), Term::Of(DATA_TYPE_I64, x.rank())},
            {.code = Code("ops::top_k($0, $1, $2, $3)", x, axis,
                          e.Number(1, DATA_TYPE_I64), order)});
}

// The first output of a loss, from the log probabilities of its classes.
void Loss(Emitter& e, const Term& log_probabilities, DataType dtype) {
  const Term labels = e.Tensor(1, kInt);
  const std::optional<Term> weights = e.OptionalLike(2, Term::Of(dtype, 1), 1);
  const std::string reduction =
      e.Choose("reduction", {{"none", "$0"},
                             {"sum", "$0.sum()"},
                             {"mean", "$0.sum().div($1.sum())"}});
  REQUIRE(e, labels.rank() > 0 && labels.rank() + 1 == log_probabilities.rank(),
          "the labels need one axis fewer than the scores");

  const std::string ignored =
      e.Has("ignore_index")
          ? Code("Some($0)", IntLiteral(e.Int("ignore_index")))
          : "None";
  const Term type = Term::Of(log_probabilities.dtype, labels.rank());
  const std::vector<Term> parts =
      e.Let({"losses", "weights"}, {type, type},
            Code("ops::label_losses($0, $1, $2, $3)", log_probabilities, labels,
                 Widen(weights), ignored));
  const Term loss = parts[0].Then(reduction, parts[1]);
  e.Output(Cast(reduction == "$0" ? loss : loss.Ranked(0), dtype));
}

void NegativeLogLikelihoodLoss(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  Loss(e, Widen(x), x.dtype);
}

void SoftmaxCrossEntropyLoss(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const Term log_probabilities =
      e.Let("logs", Widen(x).Then("ops::log_softmax($0, 1)"));
  Loss(e, log_probabilities, x.dtype);
  e.Output(Cast(log_probabilities, x.dtype), 1);
}

}  // namespace

std::vector<Operator> ReductionOperators() {
  return {
      {"ArgMax", ArgExtreme},
      {"ArgMin", ArgExtreme},
      {"CumProd", Cumulative},
      {"CumSum", Cumulative},
      {"NegativeLogLikelihoodLoss", NegativeLogLikelihoodLoss},
      {"ReduceL1",
       [](Emitter& e) {
         const bool is_unsigned =
             KindOf(e.Input(0).dtype) == TypeKind::kUnsigned;
         Sum(e, kNumber, is_unsigned ? "$0" : "$0.abs()", "$0");
       }},
      {"ReduceL2",
       [](Emitter& e) { Sum(e, kFloat, "$0.square()", "$0.sqrt()"); }},
      {"ReduceLogSum",
       [](Emitter& e) { Sum(e, kFloat, "$0", "$0.log()", kLeastFloat); }},
      {"ReduceLogSumExp", LogSumExp},
      {"ReduceMax", Extreme},
      {"ReduceMean", ReduceMean},
      {"ReduceMin", Extreme},
      {"ReduceProd", Product},
      {"ReduceSum", [](Emitter& e) { Sum(e, kNumber, "$0", "$0"); }},
      {"ReduceSumSquare",
       [](Emitter& e) { Sum(e, kNumber, "$0.powi_scalar(2)", "$0"); }},
      {"SoftmaxCrossEntropyLoss", SoftmaxCrossEntropyLoss},
      {"TopK", TopK},
  };
}

}  // namespace loadstone::burn
