#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/graph/infer/rules/fold.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

// No extent is larger, so bounds and steps past it are all alike.
constexpr int64_t kBeyond = int64_t{1} << 56;

// A bound of a slice, counted from the front but not yet clamped.
Expr FromFront(const Expr& bound, const Expr& extent) {
  if (bound.low() >= kBeyond) return kBeyond;
  if (bound.high() <= -kBeyond) return -1;
  if (bound.low() >= 0) return bound;
  return bound.high() < 0 ? bound + extent : Expr();
}

struct Cut {
  Expr first;
  Expr length;
};

Cut CutAxis(const Expr& extent, const Expr& start, const Expr& end,
            int64_t step) {
  const Expr from = Max(FromFront(start, extent), 0);
  if (step > 0) {
    const Expr to = Min(FromFront(end, extent), extent);
    const bool is_tail =
        start.high() < 0 && start.low() > -kBeyond && to.SameAs(extent);
    const Expr span = is_tail ? Min(extent, 0 - start) : Max(to - from, 0);
    return {from, CeilDivide(span, step)};
  }
  // ONNX Runtime reads these as "to the very front"; the specification does
  // not.
  if (end.Is(std::numeric_limits<int32_t>::max()) ||
      end.Is(std::numeric_limits<int64_t>::max())) {
    return {};
  }
  const Expr first = Min(from, extent - 1);
  const Expr span = Max(first - Max(FromFront(end, extent), -1), 0);
  return {first, CeilDivide(span, -step)};
}

// The axes that input `i` lists, or the first `count` if it is absent.
std::optional<std::vector<size_t>> ListedAxes(Site& site, size_t i,
                                              size_t count, size_t rank) {
  const std::optional<Shape> axes =
      site.Has(i) ? site.Numbers(i) : AllAxes(count);
  return axes ? site.Axes(*axes, rank) : std::nullopt;
}

void Slice(Site& site) {
  const Extents* dims = site.dims(0);
  if (dims == nullptr) return;
  Extents& result = site.output().dims.emplace(dims->size());
  const std::optional<Extents> starts = site.Integers(1);
  const std::optional<Extents> ends = site.Integers(2);
  if (!starts || !ends) return;
  const size_t count = starts->size();
  const std::optional<Extents> steps =
      site.Has(4) ? site.Integers(4) : Extents(count, 1);
  const auto axes = ListedAxes(site, 3, count, dims->size());
  if (!axes || !steps) return;
  if (ends->size() != count || axes->size() != count ||
      steps->size() != count) {
    return site.Fail("its starts, ends, axes and steps differ in length");
  }
  result = *dims;
  Extents firsts(dims->size(), 0);
  std::vector<int64_t> strides(dims->size(), 1);
  for (size_t i = 0; i < count; ++i) {
    const size_t axis = (*axes)[i];
    const std::optional<int64_t> step = (*steps)[i].number();
    if (step == 0) return site.Fail("the step on axis ", axis, " is 0");
    strides[axis] = std::clamp(step.value_or(1), -kBeyond, kBeyond);
    const Cut cut =
        step ? CutAxis((*dims)[axis], (*starts)[i], (*ends)[i], strides[axis])
             : Cut();
    result[axis] = cut.length;
    firsts[axis] = cut.length.Is(0) ? 0 : cut.first;
  }
  const std::optional<Shape> from = StaticShape(site, site.input(0));
  const std::optional<Shape> to = StaticShape(site, site.output());
  const std::optional<Shape> corner = ToShape(firsts);
  if (!from || !to || !corner) return;
  Selection selection{*to, RowMajorStrides(*from)};
  for (size_t axis = 0; axis < to->size(); ++axis) {
    selection.offset += (*corner)[axis] * selection.strides[axis];
    if ((*to)[axis] > 1) selection.strides[axis] *= strides[axis];
  }
  FoldSelection(site, selection);
}

Extents SplitSizes(Site& site, const Expr& extent) {
  const size_t count = site.output_count();
  if (site.Has(1)) {
    std::optional<Extents> sizes = site.Integers(1);
    if (!sizes) return Extents(count);
    if (sizes->size() == count) {
      site.Agree(extent, Sum(*sizes), "the extent and the sum of the sizes");
      return *sizes;
    }
    // ONNX Runtime takes an empty list for none.
    if (!sizes->empty()) {
      site.Fail("it has ", sizes->size(), " sizes for ", count, " outputs");
    }
  }
  const auto parts = static_cast<int64_t>(count);
  if (site.node().Int("num_outputs", parts) != parts) {
    site.Fail("'num_outputs' is ", site.node().Int("num_outputs"),
              ", but it has ", count, " outputs");
  }
  Extents sizes(count, CeilDivide(extent, parts));
  if (count > 0) sizes.back() = extent - sizes.front() * (parts - 1);
  return sizes;
}

void Split(Site& site) {
  const Extents* dims = site.dims(0);
  if (dims == nullptr) return;
  const auto axis = site.Axis(site.node().Int("axis"), dims->size());
  if (!axis) return;
  const Extents sizes = SplitSizes(site, (*dims)[*axis]);
  bool all_static = Sum(sizes).SameAs((*dims)[*axis]);
  for (size_t i = 0; i < sizes.size(); ++i) {
    site.output(i).dims.emplace(*dims)[*axis] = sizes[i];
    all_static &= sizes[i].number() && sizes[i].low() >= 0;
  }
  const std::optional<Shape> from = StaticShape(site, site.input(0));
  if (!from || !all_static) return;
  Selection selection{*from, RowMajorStrides(*from)};
  for (size_t i = 0; i < sizes.size(); ++i) {
    selection.shape[*axis] = *sizes[i].number();
    FoldSelection(site, selection, i);
    selection.offset += selection.shape[*axis] * selection.strides[*axis];
  }
}

void Concat(Site& site) {
  site.output().dtype = site.SharedType(0, site.input_count());
  const Extents* known = nullptr;
  for (size_t i = 0; i < site.input_count() && known == nullptr; ++i) {
    known = site.dims(i);
  }
  if (known == nullptr) return;
  const auto axis = site.Axis(site.node().Int("axis"), known->size());
  if (!axis) return;
  Extents& result = site.output().dims.emplace(*known);
  result[*axis] = 0;
  for (size_t i = 0; i < site.input_count(); ++i) {
    const Extents part = site.Ranked(i, result.size());
    for (size_t k = 0; k < part.size(); ++k) {
      result[k] = k == *axis ? result[k] + part[k]
                             : site.Agree(result[k], part[k],
                                          "the extents off the joined axis");
    }
  }
  FoldConcat(site, *axis);
}

void Pad(Site& site) {
  const Extents* dims = site.dims(0);
  if (dims == nullptr) return;
  Extents& result = site.output().dims.emplace(dims->size());
  const auto axes = ListedAxes(site, 3, dims->size(), dims->size());
  if (!axes) return;
  const size_t count = axes->size();
  const Extents pads = site.Integers(1).value_or(Extents(2 * count));
  if (pads.size() != 2 * count) {
    return site.Fail("it has ", pads.size(), " pads for ", count,
                     " axes, which need two each");
  }
  result = *dims;
  for (size_t i = 0; i < count; ++i) {
    Expr& extent = result[(*axes)[i]];
    extent = extent + pads[i] + pads[count + i];
  }
}

}  // namespace

Rules SlicingRules() {
  return {{"Concat", Concat}, {"Pad", Pad}, {"Slice", Slice}, {"Split", Split}};
}

}  // namespace loadstone::graph::ops
