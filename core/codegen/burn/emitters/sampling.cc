#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

constexpr int kScalesInput = 2;
constexpr int kSizesInput = 3;

// Older opsets leave out an input by making it empty.
bool HasElements(Emitter& e, int input) {
  e.Accept(input);
  return e.Has(input) && e.Input(input).dims != std::vector<int64_t>{0};
}

// Whether each scaled extent is known to be whole.
bool ScalesExactly(Emitter& e, const Term& x, const std::vector<int>& axes) {
  const Elements* scales = e.Known(kScalesInput);
  for (size_t i = 0; scales && i < axes.size(); ++i) {
    const double scaled =
        scales->floats[i] * std::max<int64_t>(x.dims[axes[i]], 1);
    if (scaled != std::floor(scaled)) return false;
  }
  return scales != nullptr;
}

// An array of ops::Stretch.
std::string Stretches(Emitter& e, const Term& x, bool aligns_corners) {
  const std::vector<int> axes = e.Has("axes")
                                    ? e.OrderedAxes(e.Ints("axes"), x.rank())
                                    : AxisRange(0, x.rank());
  const std::string policy =
      e.Choose("keep_aspect_ratio_policy",
               {{"stretch", "$0"},
                {"not_larger", "ops::keep_aspect($0, f32::min)"},
                {"not_smaller", "ops::keep_aspect($0, f32::max)"}});
  const bool by_sizes = HasElements(e, kSizesInput);
  if (by_sizes == HasElements(e, kScalesInput))
    e.Refuse("it needs either scales or sizes");
  const Term amounts = by_sizes ? e.Numbers(kSizesInput, DATA_TYPE_I64)
                                : e.Numbers(kScalesInput, DATA_TYPE_F32);
  if (amounts.dims[0] != axes.size() || axes.empty())
    e.Refuse("it needs a scale or a size for each axis");
  if (e.failed()) return "";
  if (aligns_corners &&
      (by_sizes ? policy != "$0" : !ScalesExactly(e, x, axes))) {
    e.Refuse(
        "runtimes disagree on aligned corners where a scale may not give a "
        "whole extent; "
        "give sizes, or constant scales that do");
  }
  const std::string stretches =
      Code("ops::$0($1.dims(), $2, $3)", by_sizes ? "to_sizes" : "by_scales", x,
           axes, amounts);
  return by_sizes ? Code(policy, stretches) : stretches;
}

void Resize(Emitter& e) {
  // These bear only on tf_crop_and_resize.
  e.Accept(1);
  e.Accept("extrapolation_value");
  const Term x = e.Tensor(0);
  const std::string source =
      e.Choose("coordinate_transformation_mode",
               {{"align_corners", "ops::align_corners"},
                {"asymmetric", "ops::asymmetric"},
                {"half_pixel", "ops::half_pixel"},
                {"half_pixel_symmetric", "ops::half_pixel_symmetric"},
                {"pytorch_half_pixel", "ops::pytorch_half_pixel"},
                {"tf_half_pixel_for_nn", "ops::tf_half_pixel"}});
  const std::string round = e.Choose(
      "nearest_mode", {{"round_prefer_floor", "|at| (at - 0.5).ceil()"},
                       {"round_prefer_ceil", "f32::round"},
                       {"floor", "f32::floor"},
                       {"ceil", "f32::ceil"}});
  const std::string filter = e.Choose(
      "mode",
      {{"nearest", ""},
       {"linear", "weight: ops::linear_weight, radius: 1.0"},
       {"cubic",
        Code("weight: |distance| ops::cubic_weight(distance, $0), radius: 2.0",
             e.Float("cubic_coeff_a"))}});
  const bool antialias = e.Flag("antialias");
  const bool exclude_outside = e.Flag("exclude_outside");
  const std::string stretches = Stretches(e, x, source == "ops::align_corners");
  if (filter.empty()) {
    REQUIRE(e, !antialias, "antialias needs a linear or cubic mode");
    return e.Output(x.Then("ops::resize_nearest($0, $1, $2, $3)", stretches,
                           source, round));
  }
  REQUIRE(e, x.is_float(), "only floats can be interpolated");
  e.Output(
      Cast(Widen(x).Then("ops::resize($0, $1, $2, ops::Filter { $3, antialias: "
                         "$4, exclude_outside: $5 })",
                         stretches, source, filter, antialias, exclude_outside),
           x.dtype));
}

void GridSample(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const Term grid = e.TensorLike(1, e.Input(1, kFloat), x.rank());
  const bool aligned = e.Flag("align_corners");
  const std::string taps = e.Choose(
      "mode", {{"nearest", "1, |_| 1.0"},
               {"linear", "2, ops::linear_weight"},
               {"cubic", "4, |distance| ops::cubic_weight(distance, -0.75)"}});
  const std::string source = e.Choose(
      "padding_mode",
      {{"zeros", "|place, _| place"},
       {"border", "ops::nearest_edge"},
       {"reflection", aligned ? "ops::reflect" : "ops::reflect_outer"}});
  REQUIRE(e, x.rank() >= 3 && x.rank() <= 5,
          "only one to three spatial axes are supported");
  REQUIRE(e, grid.dtype != DATA_TYPE_F64, "a grid of F64 is not supported");
  REQUIRE(e,
          e.String("mode") != "cubic" || e.String("padding_mode") != "border",
          "runtimes disagree on cubic sampling with border padding");
  e.Output(Cast(Widen(x).Then("ops::grid_sample($0, $1, $2, $3, $4)", grid,
                              aligned, taps, source),
                x.dtype));
}

}  // namespace

std::vector<Operator> SamplingOperators() {
  return {{"GridSample", GridSample}, {"Resize", Resize}};
}

}  // namespace loadstone::burn
