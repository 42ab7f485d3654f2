#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

// The length of inputs 1 to `last`, if a layer can own them: they are constant
// lists of the type of input 0. Otherwise 0.
int64_t LayerWidth(Emitter& e, int last) {
  const LazyTensor* first = e.Weights(1);
  if (!first || first->rank() != 1) return 0;
  for (int input = 1; input <= last; ++input) {
    const LazyTensor* tensor = e.Weights(input);
    if (!e.FitsLayer(tensor) || tensor->dtype() != e.ModelType(0) ||
        tensor->shape() != first->shape())
      return 0;
  }
  for (int input = 1; input <= last; ++input) e.Accept(input);
  return first->shape()[0];
}

// Inputs 1 to 4 are the layer's members, in this order, where present.
void ThroughLayer(Emitter& e, const Term& x, absl::string_view type,
                  absl::string_view arguments,
                  absl::string_view settings = "") {
  // A norm that had no scale was given ones, which training must not change.
  const auto is_fixed = [&](int input) {
    return !e.Has(input) ||
           e.translator().model().values[e.node().input(input)].is_literal;
  };
  const bool frozen =
      e.target() != Target::kBurn021 && is_fixed(1) && is_fixed(2);
  const std::string layer = e.Layer(
      Code("$0<B>", type),
      Code("$0Config::new($1).with_epsilon($2)$3.init(device)$4", type,
           arguments, e.Float("epsilon"), settings, frozen ? ".no_grad()" : ""),
      {{"gamma", 1}, {"beta", 2}, {"running_mean", 3}, {"running_var", 4}},
      Widen(x).dtype);
  const bool cancels = type == "LayerNorm" && e.target() == Target::kBurn021;
  const Term input = Widen(x).Then(cancels ? "ops::subtract_mean($0)" : "$0");
  e.Output(Cast(input.Then("$1.forward($0)", layer), x.dtype));
}

// Input 0, as `wide`, in a variable. For Burn 0.21 a 16-bit input always has a
// statement for that, which keeps the parts of released crates as they are.
Term BindInput(Emitter& e, const Term& wide) {
  return e.target() == Target::kBurn021 && IsHalf(e.ModelType(0))
             ? e.Let({"x"}, {wide}, wide.code)[0]
             : e.Let("x", wide);
}

// A list with an element for each channel of `x`, in its type.
Term PerChannel(Emitter& e, int input, const Term& x) {
  const Term list = e.TensorLike(input, e.Input(input, kFloat), 1);
  return e.failed() ? x : AlongAxis(Cast(list, x.dtype), 1, x.rank());
}

Term ScaleAndShift(Emitter& e, const Term& x) {
  return x.Then("$0.mul($1).add($2)", PerChannel(e, 1, x), PerChannel(e, 2, x));
}

// The mean and the variance of a variable.
std::vector<Term> Moments(Emitter& e, const Term& x,
                          const std::vector<int>& axes) {
  const Term type = Term::Of(x.dtype, x.rank());
  return e.Let({"mean", "variance"}, {type, type},
               Code("ops::moments($0, &$1)", x, axes));
}

std::vector<int> AllButChannels(int rank) {
  std::vector<int> axes = AxisRange(1, rank);
  axes[0] = 0;
  return axes;
}

void BatchNormalization(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const bool training = e.Flag("training_mode");
  const float momentum = e.Float("momentum");
  REQUIRE(e, x.rank() >= 2, "it needs a channel axis");
  // The layer of Burn 0.22 panics on any other epsilon.
  const bool takes_epsilon =
      e.target() == Target::kBurn021 ||
      (e.Float("epsilon") > 0 && std::isfinite(e.Float("epsilon")));
  if (const int64_t width = LayerWidth(e, 4);
      width > 0 && !training && takes_epsilon) {
    return ThroughLayer(e, x, "BatchNorm", Spell(width));
  }
  const Term wide = BindInput(e, Widen(x));
  const std::vector<Term> running = {PerChannel(e, 3, wide),
                                     PerChannel(e, 4, wide)};
  const std::vector<Term> moments =
      training ? Moments(e, wide, AllButChannels(x.rank())) : running;
  const Term normalized = wide.Then("$0.sub($1).div($2.add_scalar($3).sqrt())",
                                    moments[0], moments[1], e.Float("epsilon"));
  e.Output(Cast(ScaleAndShift(e, normalized), x.dtype));
  for (int i = 0; training && i < 2; ++i) {
    const Term updated =
        running[i].Then("$0.mul_scalar($1).add($2.mul_scalar($3))", momentum,
                        moments[i], 1 - momentum);
    e.Output(Cast(RemoveAxes(updated, AllButChannels(x.rank())),
                  e.Input(3 + i).dtype),
             1 + i);
  }
}

// The type to sum in: at least that of `x` and the one that stash_type names.
Term InStashType(Emitter& e, const Term& x) {
  const bool wants_f64 =
      graph::FromOnnxType(e.Int("stash_type")) == DATA_TYPE_F64;
  return wants_f64 ? Cast(x, DATA_TYPE_F64) : Widen(x);
}

// InstanceNormalization has a group for each channel.
void GroupNormalization(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const bool grouped = e.op() == "GroupNormalization";
  const int64_t groups = grouped ? e.Count("num_groups") : 1;
  const Term wide = InStashType(e, x);
  REQUIRE(e, x.rank() >= 2, "it needs a channel axis");
  const int64_t width = LayerWidth(e, 2);
  // Burn's layers panic on fewer than three elements.
  if (width > 2 && width % groups == 0 && x.dims[1] == width &&
      wide.dtype == Widen(x).dtype) {
    return grouped
               ? ThroughLayer(e, x, "GroupNorm", Code("$0, $1", groups, width))
               : ThroughLayer(e, x, "InstanceNorm", Spell(width));
  }
  const Term normalized =
      wide.Then("ops::normalize_groups($0, $1, $2)",
                grouped ? Spell(groups) : x.Extent(1), e.Float("epsilon"));
  e.Output(Cast(ScaleAndShift(e, normalized), x.dtype));
}

// An input that broadcasts against `x`, in its type.
Term Broadcasting(Emitter& e, int input, const Term& x) {
  const Term term = e.Tensor(input, kFloat);
  if (term.rank() > x.rank())
    e.Refuse(Code("input $0 has too many axes", input));
  return Lift(Cast(term, x.dtype), x.rank());
}

void LayerNormalization(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const int axis = e.Axis(e.Int("axis"), x.rank());
  const DataType stash = graph::FromOnnxType(e.Int("stash_type"));
  REQUIRE(e, IsFloat(stash) && IsBurnType(stash),
          "stash_type is not a float type that Burn has");
  const Term wide = BindInput(e, InStashType(e, x));
  const int64_t width = LayerWidth(e, e.Has(2) ? 2 : 1);
  if (width > 1 && axis == x.rank() - 1 && wide.dtype == Widen(x).dtype &&
      !e.Wants(1) && !e.Wants(2)) {
    return ThroughLayer(e, x, "LayerNorm", Spell(width),
                        Code(".with_bias($0)", e.Has(2)));
  }
  const std::vector<Term> moments = Moments(e, wide, AxisRange(axis, x.rank()));
  const Term inverse = e.Let(
      "inverse",
      moments[1].Then("$0.add_scalar($1).sqrt().recip()", e.Float("epsilon")));
  Term y = wide.Then("$0.sub($1).mul($2).mul($3)", moments[0], inverse,
                     Broadcasting(e, 1, wide));
  if (e.Has(2)) y = y.Then("$0.add($1)", Broadcasting(e, 2, wide));
  e.Output(Cast(y, x.dtype));
  e.Output(Cast(moments[0], stash), 1);
  e.Output(Cast(inverse, stash), 2);
}

void RMSNormalization(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const int axis = e.Axis(e.Int("axis"), x.rank());
  const Term wide = BindInput(e, InStashType(e, x));
  const float epsilon = e.Float("epsilon");
  const int64_t width = LayerWidth(e, 1);
  // Burn's layer always sums in f32, and that of 0.22 broadcasts no gain.
  const int64_t least_width = e.target() == Target::kBurn021 ? 1 : 2;
  if (width >= least_width && axis == x.rank() - 1 &&
      wide.dtype == DATA_TYPE_F32 && epsilon > 0) {
    return ThroughLayer(e, x, "RmsNorm", Spell(width));
  }
  const Term y = wide.Then(
      "$0.div($0.square().mean_dims(&$1).add_scalar($2).sqrt()).mul($3)",
      AxisRange(axis, x.rank()), epsilon, Broadcasting(e, 1, wide));
  e.Output(Cast(y, e.Input(1).dtype));
}

void MeanVarianceNormalization(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const std::vector<int> axes = e.Axes(e.Ints("axes"), x.rank());
  REQUIRE(e, !axes.empty(), "it needs an axis");
  const std::string epsilon =
      e.Has("epsilon") ? Code("$0", e.Float("epsilon")) : "1e-9";
  const Term wide = BindInput(e, Widen(x));
  const std::vector<Term> moments = Moments(e, wide, axes);
  e.Output(Cast(wide.Then("$0.sub($1).div($2.sqrt().add_scalar($3))",
                          moments[0], moments[1], epsilon),
                x.dtype));
}

void LpNormalization(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const int axis = e.Axis(e.Int("axis"), x.rank());
  const int64_t p = e.Int("p");
  REQUIRE(e, p == 1 || p == 2, "p must be 1 or 2");
  const Term wide = BindInput(e, ReadyToSum(Widen(x), {axis}, e.target()));
  const Term norm =
      e.Let("norm", wide.Then(p == 1 ? "$0.abs().sum_dim($1)"
                                     : "$0.square().sum_dim($1).sqrt()",
                              axis));
  e.Output(Cast(wide.Then("$0.div($1).mask_fill($1.equal_elem(0), 0)", norm),
                x.dtype));
}

void LocalResponseNormalization(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const int64_t size = e.Count("size");
  REQUIRE(e, x.rank() >= 2, "it needs a channel axis");
  const Term wide = BindInput(e, Widen(x));
  const Term sums =
      e.Let("sums", wide.Then("ops::sum_pool($0.square(), 1, [ops::Window { "
                              "size: $1, stride: 1, dilation: 1, "
                              "pads: ($2, $3), ceil: false }])",
                              size, (size - 1) / 2, size / 2));
  e.Output(
      Cast(wide.Then("$0.div($1.mul_scalar($2).add_scalar($3).powf_scalar($4))",
                     sums, e.Float("alpha") / size, e.Float("bias"),
                     e.Float("beta")),
           x.dtype));
}

}  // namespace

std::vector<Operator> NormalizationOperators() {
  return {
      {"BatchNormalization", BatchNormalization},
      {"GroupNormalization", GroupNormalization},
      {"InstanceNormalization", GroupNormalization},
      {"LRN", LocalResponseNormalization},
      {"LayerNormalization", LayerNormalization},
      {"LpNormalization", LpNormalization},
      {"MeanVarianceNormalization", MeanVarianceNormalization},
      {"RMSNormalization", RMSNormalization},
  };
}

}  // namespace loadstone::burn
