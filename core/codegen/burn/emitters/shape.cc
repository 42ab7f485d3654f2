#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/host_values.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

void ShapeOf(Emitter& e) {
  const Term x = e.Tensor(0);
  const int64_t start = e.Int("start");
  const int64_t end = e.Int("end", x.rank());
  if (x.rank() == 0) return e.Output(HostList(DATA_TYPE_I64, {}));
  const Term list = {Code("$0.dims().map(|extent| extent as i64)", x),
                     DATA_TYPE_I64,
                     {x.rank()},
                     true};
  e.Output(start == 0 && end >= x.rank()
               ? list
               : SliceOfList(e.Let("dims", list), start, end));
}

void Size(Emitter& e) {
  e.Output(HostScalar(DATA_TYPE_I64,
                      Code("$0.shape().num_elements() as i64", e.Tensor(0))));
}

void Reshape(Emitter& e) {
  const Term x = e.Tensor(0);
  const Term shape = e.Numbers(1, DATA_TYPE_I64);
  const Elements* known = e.Known(1);
  const bool may_have_zero = !known || absl::c_linear_search(known->ints, 0);
  const bool zero_is_empty = e.Flag("allowzero") && may_have_zero;
  const int rank = shape.dims[0];
  if (rank == 0) return e.Output(x.Then("$0.reshape([1])").Ranked(0));
  if (const auto type = e.translator().InferredType(e.node().output(0));
      x.weight && known && type && type->is_static()) {
    const std::optional<Term> held =
        HeldAs(x, x.weight->tensor.Reshape(type->dims), x.dtype);
    if (held) return e.Output(*held);
  }
  e.Output(x.Then(zero_is_empty ? "ops::reshape_allowing_zero($0, $1)"
                                : "$0.reshape($1)",
                  shape)
               .Ranked(rank));
}

void Flatten(Emitter& e) {
  const Term x = e.Tensor(0);
  const int64_t given = e.Int("axis");
  const int axis = given == x.rank() ? x.rank() : e.Axis(given, x.rank());
  e.Output(x.Then("ops::flatten_at($0, $1)", axis).Ranked(2));
}

void Squeeze(Emitter& e) {
  const Term x = e.Tensor(0);
  std::vector<int> axes;
  if (e.Has(1)) axes = e.Axes(e.ConstantInts(1, "the axes"), x.rank());
  if (axes.empty()) {
    REQUIRE(e, x.is_static(),
            "without axes, the rank of its result depends on extents "
            "that are known only at run time; name the axes, or fix the "
            "dimensions");
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.dims[axis] == 1) axes.push_back(axis);
    }
  }
  RETURN_IF_REFUSED(e);
  // Where Burn's rank stays 1, this is what checks the extent.
  const bool unchecked = x.rank() == 1 && !axes.empty() && !x.is_single();
  e.Output(RemoveAxes(unchecked ? x.Then("$0.reshape([1])") : x, axes));
}

void Unsqueeze(Emitter& e) {
  const Term x = e.Tensor(0);
  const std::vector<int64_t> given = e.ConstantInts(1, "the axes");
  const std::vector<int> axes =
      e.Axes(given, x.rank() + static_cast<int>(given.size()));
  e.Output(InsertAxes(x, axes));
}

void Transpose(Emitter& e) {
  const Term x = e.Tensor(0);
  std::vector<int> axes = AxisRange(0, x.rank());
  absl::c_reverse(axes);
  if (e.Has("perm")) axes = e.OrderedAxes(e.Ints("perm"), x.rank());
  REQUIRE(e, axes.size() == x.rank(), "perm must name every axis");
  e.Output(Permute(x, axes));
}

void ConcatInputs(Emitter& e) {
  std::vector<Term> parts = {e.Tensor(0)};
  for (int i = 1; i < e.input_count(); ++i) {
    parts.push_back(e.TensorLike(i, parts[0], parts[0].rank()));
  }
  const int axis = e.Axis(e.Int("axis"), parts[0].rank());
  RETURN_IF_REFUSED(e);
  e.Output(Concat(parts, axis, e.target()));
}

void Split(Emitter& e) {
  const Term x = e.Tensor(0);
  const int axis = e.Axis(e.Int("axis"), x.rank());
  const int count = e.output_count();
  REQUIRE(e, e.Int("num_outputs", count) == count,
          "num_outputs is not the count of its outputs");
  std::string code = Code("ops::split_evenly($0, $1)", x, axis);
  if (e.Has(1)) {
    const Term sizes = e.Numbers(1, DATA_TYPE_I64);
    REQUIRE(e, sizes.dims[0] == count, "it needs a size for each output");
    code = Code("ops::split($0, $1, $2)", x, axis, sizes);
  }
  e.Outputs(std::vector(count, Term::Of(x.dtype, x.rank())),
            {.from_array = true, .code = code});
}

// The axes that an optional input names, or else the first `count`.
std::vector<int> AxesInput(Emitter& e, int input, int count, int rank) {
  if (e.Has(input))
    return e.OrderedAxes(e.ConstantInts(input, "the axes"), rank);
  return AxisRange(0, std::min(count, rank));
}

// ONNX Runtime runs such a slice to the front, and by the specification it is
// empty. Where only the run can tell, ops::slice panics.
bool HasDisputedEnd(Emitter& e, int i) {
  const Elements* ends = e.Known(2);
  const Elements* steps = e.Known(4);
  return ends && steps && steps->ints[i] < 0 &&
         (ends->ints[i] == std::numeric_limits<int32_t>::max() ||
          ends->ints[i] == std::numeric_limits<int64_t>::max());
}

// Slice number `i` of the weight `x`, if its bounds are plain constants.
std::optional<Term> HeldSlice(Emitter& e, const Term& x, int i, int axis) {
  const Elements* starts = e.Known(1);
  const Elements* ends = e.Known(2);
  const Elements* steps = e.Known(4);
  if (!x.weight || !starts || !ends ||
      (e.Has(4) && (!steps || steps->ints[i] != 1))) {
    return std::nullopt;
  }
  const int64_t start = starts->ints[i];
  const int64_t end = std::min(ends->ints[i], x.dims[axis]);
  if (start < 0 || start >= end) return std::nullopt;
  return HeldAs(x, x.weight->tensor.Slice(axis, start, end), x.dtype);
}

void Slice(Emitter& e) {
  Term x = e.Tensor(0);
  const Term starts = e.Numbers(1, DATA_TYPE_I64);
  const Term ends = e.Numbers(2, DATA_TYPE_I64);
  const int count = starts.dims[0];
  const std::vector<int> axes = AxesInput(e, 3, count, x.rank());
  const Term steps =
      e.Has(4) ? e.Numbers(4, DATA_TYPE_I64)
               : HostList(DATA_TYPE_I64, std::vector<std::string>(count, "1"));
  REQUIRE(
      e,
      ends.dims[0] == count && axes.size() == count && steps.dims[0] == count,
      "starts, ends, axes and steps differ in length");
  for (int i = 0; i < count; ++i) {
    REQUIRE(e, !HasDisputedEnd(e, i),
            "runtimes disagree on a backward slice that ends at INT32_MAX or "
            "INT64_MAX; to reach the front, end it at INT64_MIN");
    x = HeldSlice(e, x, i, axes[i])
            .value_or(x.Then("ops::slice($0, $1, $2, $3, $4)", axes[i],
                             starts.items[i], ends.items[i], steps.items[i]));
  }
  e.Output(x);
}

void Expand(Emitter& e) {
  const Term x = e.Tensor(0);
  const Term shape = e.Numbers(1, DATA_TYPE_I64);
  REQUIRE(e, shape.dims[0] <= kMaxRank, "the shape has too many axes");
  e.Output(Lift(x, shape.dims[0]).Then("ops::broadcast($0, &$1)", shape));
}

void Tile(Emitter& e) {
  const Term x = e.Tensor(0);
  const Term repeats = e.Numbers(1, DATA_TYPE_I64);
  REQUIRE(e, repeats.dims[0] == x.rank(), "it needs a count for each axis");
  e.Output(x.rank() == 0 ? x : x.Then("ops::tile($0, $1)", repeats));
}

// Pads with a constant, or with zero; `pads` has a pair for each axis.
Term PadWith(const Term& x, const std::vector<std::string>& pads,
             absl::string_view value) {
  return x.rank() == 0 ? x
                       : x.Then("ops::pad_constant($0, $1, $2)", pads, value);
}

void Pad(Emitter& e) {
  const Term x = e.Tensor(0);
  const Term amounts = e.Numbers(1, DATA_TYPE_I64);
  const std::vector<int> axes = AxesInput(e, 3, x.rank(), x.rank());
  const std::string source = e.Choose("mode", {{"constant", ""},
                                               {"reflect", "ops::reflect"},
                                               {"edge", "ops::nearest_edge"},
                                               {"wrap", "i64::rem_euclid"}});
  std::string value = "0";
  if (e.Has(2) && e.TensorLike(2, x).dims != std::vector<int64_t>{0}) {
    value = e.Number(2, x.dtype).code;
  }
  REQUIRE(e, amounts.dims[0] == 2 * axes.size(),
          "it needs two pads for each axis");
  std::vector<std::string> pads(x.rank(), "(0, 0)");
  for (size_t i = 0; i < axes.size(); ++i) {
    pads[axes[i]] = Tuple({amounts.items[i], amounts.items[i + axes.size()]});
  }
  e.Output(source.empty() || x.rank() == 0
               ? PadWith(x, pads, value)
               : x.Then("ops::pad_from($0, $1, $2)", pads, source));
}

void CenterCropPad(Emitter& e) {
  const Term x = e.Tensor(0);
  const Term shape = e.Numbers(1, DATA_TYPE_I64);
  const std::vector<int> axes = e.Has("axes")
                                    ? e.OrderedAxes(e.Ints("axes"), x.rank())
                                    : AxisRange(0, x.rank());
  REQUIRE(e, shape.dims[0] == axes.size(), "it needs an extent for each axis");
  std::vector<std::string> pads(x.rank(), "(0, 0)");
  for (size_t i = 0; i < axes.size(); ++i) {
    pads[axes[i]] =
        Code("ops::centering_pads($0, $1)", x.Extent(axes[i]), shape.items[i]);
  }
  e.Output(PadWith(x, pads, "0"));
}

void DepthToSpace(Emitter& e) {
  const Term x = e.TensorLike(0, e.Input(0), 4);
  e.Output(x.Then("ops::depth_to_space($0, $1, $2)", e.Count("blocksize"),
                  e.Choose("mode", {{"DCR", "true"}, {"CRD", "false"}})));
}

void SpaceToDepth(Emitter& e) {
  const Term x = e.TensorLike(0, e.Input(0), 4);
  const std::string depth_first =
      e.Choose("mode", {{"", "true"}, {"DCR", "true"}, {"CRD", "false"}});
  e.Output(x.Then("ops::space_to_depth($0, $1, $2)", e.Count("blocksize"),
                  depth_first));
}

}  // namespace

std::vector<Operator> ShapeOperators() {
  return {
      {"CenterCropPad", CenterCropPad},
      {"Concat", ConcatInputs},
      {"DepthToSpace", DepthToSpace},
      {"Expand", Expand},
      {"Flatten", Flatten},
      {"Pad", Pad},
      {"Reshape", Reshape},
      {"Shape", ShapeOf},
      {"Size", Size},
      {"Slice", Slice},
      {"SpaceToDepth", SpaceToDepth},
      {"Split", Split},
      {"Squeeze", Squeeze},
      {"Tile", Tile},
      {"Transpose", Transpose},
      {"Unsqueeze", Unsqueeze},
  };
}

}  // namespace loadstone::burn
