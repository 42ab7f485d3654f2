#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/graph/infer/rules/fold.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

// The product of `whole` over that of `parts`. Equal extents cancel first,
// which keeps the polynomials small.
Expr Quotient(Site& site, Extents whole, const Extents& parts) {
  Extents rest;
  for (const Expr& part : parts) {
    const auto match = absl::c_find_if(whole, [&](const Expr& extent) {
      return !part.number() && extent.SameAs(part);
    });
    if (match == whole.end()) {
      rest.push_back(part);
    } else {
      whole.erase(match);
    }
  }
  const Expr divisor = Product(rest);
  // With a zero among the others, the specification leaves the extent open.
  if (divisor.Is(0)) return {};
  if (rest.size() < parts.size()) return FloorDivide(Product(whole), divisor);
  return site.Share(Product(whole), divisor, "the number of elements");
}

// Exporters compute some extents by formulas that do not simplify. If `target`
// has just one formula that `from` lacks, its value may follow as a number from
// the two having equally many elements.
void PinFormula(Site& site, const Extents& from, Extents& target) {
  Expr* formula = nullptr;
  Extents others;
  for (Expr& extent : target) {
    const auto same = [&](const Expr& x) { return x.SameAs(extent); };
    if (extent.number() || absl::c_any_of(from, same)) {
      others.push_back(extent);
    } else if (std::exchange(formula, &extent) != nullptr) {
      return;
    }
  }
  if (formula == nullptr) return;
  const Expr pinned = Quotient(site, from, others);
  if (pinned.number()) *formula = pinned;
}

// A symbolic target extent is assumed not to be 0. In a run where it is, ONNX
// copies the input's extent instead, but then the tensor is empty anyway.
void Reshape(Site& site) {
  std::optional<Extents> target = site.Integers(1);
  if (!target) return;
  const Extents* from = site.dims(0);
  const bool zero_copies = !site.Flag("allowzero");
  const Extents requested = *target;
  if (absl::c_count_if(*target, [](const Expr& x) { return x.Is(-1); }) > 1) {
    return site.Fail("the shape ", ExtentsText(requested),
                     " has more than one -1");
  }
  std::vector<size_t> open;
  Extents settled;
  bool explicit_rest = false;
  for (size_t axis = 0; axis < target->size(); ++axis) {
    Expr& extent = (*target)[axis];
    if (extent.high() < -1) {
      return site.Fail("the shape ", ExtentsText(requested),
                       " has a negative extent");
    }
    if (extent.Is(0) && zero_copies) {
      if (from != nullptr && axis >= from->size()) {
        return site.Fail("the shape ", ExtentsText(requested), " copies axis ",
                         axis, ", which ", ExtentsText(*from), " lacks");
      }
      extent = from != nullptr ? (*from)[axis] : Expr();
    }
    if (extent.low() >= 0) {
      settled.push_back(extent);
      continue;
    }
    explicit_rest |= extent.Is(-1);
    extent = {};
    open.push_back(axis);
  }
  if (from != nullptr && open.size() == 1 &&
      (explicit_rest || Product(settled).low() > 0)) {
    (*target)[open[0]] = Quotient(site, *from, settled);
  }
  if (from != nullptr && open.empty()) PinFormula(site, *from, *target);
  if (from != nullptr && ToShape(*from) && ToShape(*target) &&
      !Product(*from).SameAs(Product(*target))) {
    site.Fail("the shape ", ExtentsText(*from), " cannot become ",
              ExtentsText(requested), ": the numbers of elements differ");
  }
  site.output().dims = std::move(target);
  FoldReshape(site);
}

void Flatten(Site& site) {
  site.output().dims.emplace(2);
  const Extents* dims = site.dims(0);
  if (dims == nullptr) return;
  const int64_t given = site.node().Int("axis", 1);
  const std::optional<size_t> axis = given == std::ssize(*dims)
                                         ? dims->size()
                                         : site.Axis(given, dims->size());
  if (!axis) return;
  const absl::Span<const Expr> all = *dims;
  site.output().dims = {Product(all.first(*axis)), Product(all.subspan(*axis))};
  FoldReshape(site);
}

// The axes that a Squeeze removes, if they can be told.
std::optional<std::vector<int64_t>> SqueezedAxes(Site& site,
                                                 const Extents& dims) {
  std::optional<std::vector<int64_t>> given = site.Numbers(1);
  if (given && !given->empty()) return given;
  std::vector<int64_t> candidates;
  bool certain = true;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const std::optional<bool> unit = IsEqual(dims[axis], 1);
    if (unit != false) candidates.push_back(static_cast<int64_t>(axis));
    certain &= unit.has_value();
  }
  if (!site.Has(1)) return certain ? std::optional(candidates) : std::nullopt;
  // An empty list squeezes every unit axis in ONNX Runtime, and none in NumPy.
  const std::optional<Extents> axes = site.Integers(1);
  if (axes && axes->size() == candidates.size()) return candidates;
  return std::nullopt;
}

void Squeeze(Site& site) {
  const Extents* dims = site.dims(0);
  if (dims == nullptr) return;
  const std::optional<std::vector<int64_t>> axes = SqueezedAxes(site, *dims);
  if (!axes) {
    const std::optional<Extents> unknown = site.Integers(1);
    if (unknown && !unknown->empty() && unknown->size() <= dims->size()) {
      site.output().dims.emplace(dims->size() - unknown->size());
    }
    return;
  }
  std::vector<bool> removed(dims->size());
  for (const int64_t given : *axes) {
    const std::optional<size_t> axis = site.Axis(given, dims->size());
    if (!axis) return;
    if ((*dims)[*axis].number() && !(*dims)[*axis].Is(1)) {
      return site.Fail("axis ", *axis, " of ", ExtentsText(*dims),
                       " cannot be squeezed, since its extent is not 1");
    }
    removed[*axis] = true;
  }
  Extents& result = site.output().dims.emplace();
  for (size_t axis = 0; axis < dims->size(); ++axis) {
    if (!removed[axis]) result.push_back((*dims)[axis]);
  }
  FoldReshape(site);
}

void Unsqueeze(Site& site) {
  const Extents* dims = site.dims(0);
  const std::optional<Extents> given = site.Integers(1);
  if (dims == nullptr || !given) return;
  Extents& result = site.output().dims.emplace(dims->size() + given->size());
  const std::optional<Shape> numbers = ToShape(*given);
  if (!numbers) return;
  const auto axes = site.Axes(*numbers, result.size());
  if (!axes) return;
  for (const size_t axis : *axes) result[axis] = 1;
  auto next = dims->begin();
  for (Expr& extent : result) {
    if (!extent.known()) extent = *next++;
  }
  FoldReshape(site);
}

void Transpose(Site& site) {
  const absl::Span<const int64_t> given = site.node().Ints("perm");
  if (given.empty() && site.dims(0) == nullptr) return;
  const size_t rank = given.empty() ? site.dims(0)->size() : given.size();
  const Extents dims = site.Ranked(0, rank);
  std::vector<int64_t> reversed = AllAxes(rank);
  absl::c_reverse(reversed);
  const auto axes =
      site.Axes(given.empty() ? absl::MakeConstSpan(reversed) : given, rank);
  if (!axes) return;
  Extents& result = site.output().dims.emplace();
  for (const size_t axis : *axes) result.push_back(dims[axis]);
  if (const std::optional<Shape> from = StaticShape(site, site.input(0))) {
    const std::vector<int64_t> strides = RowMajorStrides(*from);
    Selection selection{*ToShape(result)};
    for (const size_t axis : *axes) selection.strides.push_back(strides[axis]);
    FoldSelection(site, selection);
  }
}

void Expand(Site& site) {
  const Extents* dims = site.dims(0);
  std::optional<Extents> target = site.Integers(1);
  if (dims == nullptr || !target) return;
  for (Expr& extent : *target) {
    if (extent.high() < 0) {
      return site.Fail("the shape ", ExtentsText(*target),
                       " has a negative extent");
    }
    extent = extent.AsExtent();
  }
  site.output().dims = site.Broadcast(*dims, *target);
  const std::optional<Shape> from = StaticShape(site, site.input(0));
  const std::optional<Shape> to = StaticShape(site, site.output());
  // Folding would hide a target that proves unfit at run time.
  if (from && to && ToShape(*target)) {
    FoldSelection(site, BroadcastSelection(*from, *to));
  }
}

void Tile(Site& site) {
  const std::optional<Extents> repeats = site.Integers(1);
  if (!repeats) {
    if (site.dims(0)) site.output().dims.emplace(site.dims(0)->size());
    return;
  }
  Extents& result = site.output().dims.emplace(site.Ranked(0, repeats->size()));
  for (size_t axis = 0; axis < result.size(); ++axis) {
    result[axis] = result[axis] * (*repeats)[axis];
  }
  const std::optional<Shape> from = StaticShape(site, site.input(0));
  const std::optional<Shape> counts = ToShape(*repeats);
  if (!from || !counts) return;
  const std::vector<int64_t> strides = RowMajorStrides(*from);
  Selection selection;
  for (size_t axis = 0; axis < from->size(); ++axis) {
    selection.shape.insert(selection.shape.end(),
                           {(*counts)[axis], (*from)[axis]});
    selection.strides.insert(selection.strides.end(), {0, strides[axis]});
  }
  FoldSelection(site, selection);
}

void DepthToSpace(Site& site) {
  const Extents x = site.Ranked(0, 4);
  const Expr block = site.Positive("blocksize");
  site.output().dims = {x[0],
                        site.Share(x[1], block * block, "the channel count"),
                        x[2] * block, x[3] * block};
}

void SpaceToDepth(Site& site) {
  const Extents x = site.Ranked(0, 4);
  const Expr block = site.Positive("blocksize");
  site.output().dims = {x[0], x[1] * block * block,
                        site.Share(x[2], block, "the height"),
                        site.Share(x[3], block, "the width")};
}

}  // namespace

Rules ReshapingRules() {
  return {
      {"DepthToSpace", DepthToSpace},
      {"Expand", Expand},
      {"Flatten", Flatten},
      {"Reshape", Reshape},
      {"SpaceToDepth", SpaceToDepth},
      {"Squeeze", Squeeze},
      {"Tile", Tile},
      {"Transpose", Transpose},
      {"Unsqueeze", Unsqueeze},
  };
}

}  // namespace loadstone::graph::ops
