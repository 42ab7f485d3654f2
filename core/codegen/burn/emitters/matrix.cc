#include "core/codegen/burn/emitters/matrix.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "core/base/text.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

// Flex multiplies no integers narrower than 32 bits, and no unsigned ones. It
// sums an F16 product of one row or column in F16, which stops counting at
// 2,048.
DataType ProductType(const Term& x) {
  return x.is_float() ? Widen(x).dtype : DATA_TYPE_I64;
}

// Whether an axis before the last two may have no place.
bool MayHaveEmptyBatch(const Term& x) {
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    if (x.dims[axis] <= 0) return true;
  }
  return false;
}

// `a @ b` as NumPy has it. `multiply` gets matrices of one rank, in the type to
// multiply in.
Term OverMatrices(Emitter& e, Term a, Term b,
                  absl::FunctionRef<Term(const Term&, const Term&)> multiply) {
  if (a.rank() == 0 || b.rank() == 0)
    e.Refuse("a scalar has no matrix product");
  if (e.failed()) return a;
  const int rank = std::max({a.rank(), b.rank(), 2});
  std::vector<int> added;
  if (a.rank() == 1) added.push_back(rank - 2);
  if (b.rank() == 1) {
    b = InsertAxes(b, {1});
    added.push_back(rank - 1);
  }
  a = Lift(Cast(a, ProductType(a)), rank);
  b = Lift(Cast(b, ProductType(b)), rank);
  return RemoveAxes(multiply(a, b), added);
}

// Whether input 1 is the table of an Embedding, as in a tied output layer.
bool IsTied(Emitter& e) {
  const HeldWeights* const weights = e.translator().held_weights();
  return weights && weights->IsTable(e.node().input(1));
}

Term TimesMatrix(const Term& x, const Term& matrix) {
  return Widen(x).Then("ops::times_matrix($0, $1)", Widen(matrix));
}

void MatMul(Emitter& e) {
  const Term a = e.Tensor(0, kNumber);
  const Term b = e.TensorLike(1, a);
  if (IsTied(e) && a.rank() > 0) {
    return e.Output(Cast(TimesMatrix(a, b), a.dtype));
  }
  const std::optional<Weight> matrix = DerivedMatrix(e, e.node());
  e.Output(matrix ? ThroughLinear(e, a, {*matrix}) : MatrixProduct(e, a, b));
}

void Linear(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const Term weight = e.TensorLike(1, x, 2);
  const std::optional<Term> bias = e.OptionalLike(2, x, 1);
  REQUIRE(e, x.rank() > 0 && weight.is_filled(),
          "it needs an axis and a weight that is not empty");
  if (!IsTied(e) && e.FitsLayer(e.Weights(1))) {
    return e.Output(ThroughLinear(
        e, x, e.LayerWeights({{"weight", 1}, {"bias", 2}}, ProductType(x))));
  }
  Term y = TimesMatrix(x, weight);
  if (bias) y = y.Then("$0.add($1)", Lift(Widen(*bias), x.rank()));
  e.Output(Cast(y, x.dtype));
}

Term Scaled(const Term& x, float factor) {
  return factor == 1 ? x : x.Then("$0.mul_scalar($1)", factor);
}

void Gemm(Emitter& e) {
  const Term first = e.Input(0, kFloat);
  const auto operand = [&](int input, absl::string_view transposed) {
    Term x = Widen(e.TensorLike(input, first, 2));
    if (!e.Flag(transposed) || e.failed()) return x;
    return x.weight ? Permute(x, {1, 0}) : x.Then("$0.transpose()");
  };
  const Term a = operand(0, "transA");
  const Term product =
      Scaled(a.Then("$0.matmul($1)", operand(1, "transB")), e.Float("alpha"));
  const float beta = e.Float("beta");
  const std::optional<Term> c = Widen(e.OptionalLike(2, first));
  if (!c || beta == 0) return e.Output(Cast(product, first.dtype));
  REQUIRE(e, c->rank() <= 2, "C has more than two axes");
  e.Output(
      Cast(product.Then("$0.add($1)", Scaled(Lift(*c, 2), beta)), first.dtype));
}

// The axes of an operand of Einsum: letters, or for those that "..." stands
// for, their negative places counted from its end.
using Labels = std::vector<int>;

// Nothing if `text` is malformed or cannot describe `rank` axes.
std::optional<Labels> ParseLabels(absl::string_view text, int rank) {
  const size_t dots = text.find("...");
  const int64_t hidden = rank - static_cast<int64_t>(text.size()) + 3;
  Labels labels;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == dots) {
      for (int64_t place = -hidden; place < 0; ++place) labels.push_back(place);
      i += 2;
    } else if (absl::ascii_isalpha(text[i])) {
      labels.push_back(text[i]);
    } else {
      return std::nullopt;
    }
  }
  if (labels.size() != rank) return std::nullopt;
  return labels;
}

// The result's labels: those of `text`, or if there is none, "..." and the
// letters that stand once.
std::optional<Labels> ResultLabels(std::optional<absl::string_view> text,
                                   const std::map<int, int>& counts) {
  Labels implicit;
  int hidden = 0;
  for (const auto& [label, count] : counts) {
    if (label < 0 || count == 1) implicit.push_back(label);
    hidden += label < 0;
  }
  if (!text) return implicit;
  std::optional<Labels> labels = ParseLabels(
      *text, text->size() + (absl::StrContains(*text, "...") ? hidden - 3 : 0));
  const auto is_bad = [&](int label) {
    return !counts.contains(label) || absl::c_count(*labels, label) > 1;
  };
  if (labels && absl::c_any_of(*labels, is_bad)) return std::nullopt;
  return labels;
}

// `x` with an axis for each label of `order`; those that it lacks have extent
// 1.
Term Arrange(Emitter& e, Term x, Labels labels, const Labels& order) {
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    const int first = absl::c_find(labels, labels[axis]) - labels.begin();
    if (first == axis) continue;
    x = e.Let("square", x);
    x = RemoveAxes(x.Then("$0.mask_fill(ops::places(&$0, "
                          "$1).not_equal(ops::places(&$0, $2)), 0).sum_dim($2)",
                          first, axis),
                   {axis});
    labels.erase(labels.begin() + axis);
  }
  std::vector<int> permutation;
  std::vector<int> missing;
  for (int place = 0; place < order.size(); ++place) {
    const auto found = absl::c_find(labels, order[place]);
    if (found == labels.end()) {
      missing.push_back(place);
    } else {
      permutation.push_back(found - labels.begin());
    }
  }
  return InsertAxes(Permute(x, permutation), missing);
}

void Einsum(Emitter& e) {
  const std::string equation =
      absl::StrReplaceAll(e.String("equation"), {{" ", ""}});
  const std::vector<absl::string_view> sides =
      absl::StrSplit(equation, absl::MaxSplits("->", 1));
  const std::vector<absl::string_view> texts = absl::StrSplit(sides[0], ',');
  const std::string misfit =
      Code("the equation $0 does not fit the inputs", Quote(equation));
  const Term first = e.Input(0, kNumber);
  REQUIRE(e, texts.size() == e.input_count(), misfit);
  std::vector<Labels> operands;
  std::map<int, int> counts;
  std::map<int, int> last_operand;
  for (int i = 0; i < e.input_count(); ++i) {
    const std::optional<Labels> labels =
        ParseLabels(texts[i], e.TensorLike(i, first).rank());
    REQUIRE(e, labels, misfit);
    for (const int label : operands.emplace_back(*labels)) {
      ++counts[label];
      last_operand[label] = i;
    }
  }
  const std::optional<Labels> kept = ResultLabels(
      sides.size() > 1 ? std::optional(sides[1]) : std::nullopt, counts);
  REQUIRE(e, kept, misfit);
  Labels order = *kept;
  for (const auto& [label, count] : counts) {
    if (!absl::c_linear_search(*kept, label)) order.push_back(label);
  }

  // Each axis is summed as soon as no later operand has it.
  const std::vector<int> summed = AxisRange(kept->size(), order.size());
  Term result;
  for (int i = 0; i < e.input_count(); ++i) {
    const Term x =
        Arrange(e, Cast(e.Tensor(i), ProductType(first)), operands[i], order);
    std::vector<int> axes;
    for (const int axis : summed) {
      if (last_operand[order[axis]] == i) axes.push_back(axis);
    }
    if (i == 0) {
      result =
          axes.empty()
              ? x
              : ReadyToSum(x, axes, e.target()).Then("$0.sum_dims(&$1)", axes);
    } else {
      result =
          e.Let("partial", result)
              .Then(axes.empty() ? "$0.mul($1)" : "ops::contract($0, $1, &$2)",
                    x, axes);
    }
  }
  e.Output(Cast(RemoveAxes(result, summed), first.dtype));
}

}  // namespace

std::optional<Weight> DerivedMatrix(Emitter& e, const graph::Node& product) {
  const Term x = e.Value(product.input(0), "an operand");
  const Term matrix = e.Value(product.input(1), "an operand");
  if (e.failed() || x.rank() == 0 || !matrix.weight || !matrix.is_float() ||
      matrix.rank() != 2 || e.translator().TensorOf(product.input(1)) ||
      e.translator().held_weights()->IsTable(matrix.weight->tensor) ||
      !e.FitsLayer(&matrix.weight->tensor)) {
    return std::nullopt;
  }
  return Weight{"weight", matrix.weight->tensor, ProductType(matrix)};
}

Term ThroughLinear(Emitter& e, const Term& x, std::vector<Weight> weights) {
  const Shape& shape = weights[0].tensor.shape();
  std::string initializer =
      Code("LinearConfig::new($0, $1).with_bias($2).init(device)", shape[0],
           shape[1], weights.size() > 1);
  const std::string layer =
      e.Layer("Linear<B>", std::move(initializer), std::move(weights));
  const absl::string_view call =
      MayHaveEmptyBatch(x) ? "ops::batched_linear(&$1, $0)" : "$1.forward($0)";
  return Cast(Widen(x).Then(call, layer), x.dtype);
}

Term MatrixProduct(Emitter& e, const Term& a, const Term& b) {
  const auto multiply = [](const Term& left, const Term& right) {
    return left.Then(MayHaveEmptyBatch(left) || MayHaveEmptyBatch(right)
                         ? "ops::batched_matmul($0, $1)"
                         : "$0.matmul($1)",
                     right);
  };
  return Cast(OverMatrices(e, a, b, multiply), a.dtype);
}

Term IntegerMatrixProduct(Emitter& e, const Term& a, const Term& b,
                          int64_t run) {
  return OverMatrices(e, a, b, [&](const Term& left, const Term& right) {
    return left.Then("ops::integer_matmul($0, $1, $2)", right, run)
        .Typed(DATA_TYPE_I32);
  });
}

std::vector<Operator> MatrixOperators() {
  return {{"Einsum", Einsum},
          {"Gemm", Gemm},
          {"Linear", Linear},
          {"MatMul", MatMul}};
}

}  // namespace loadstone::burn
