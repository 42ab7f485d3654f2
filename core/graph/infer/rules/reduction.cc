#include <cstdint>
#include <optional>
#include <vector>

#include "core/graph/infer/rules/arithmetic.h"
#include "core/graph/infer/rules/fold.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

Extents Reduced(const Extents& dims, const std::vector<bool>& reduced,
                bool keep) {
  Extents result;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!reduced[axis]) result.push_back(dims[axis]);
    if (reduced[axis] && keep) result.emplace_back(1);
  }
  return result;
}

// For axes that are given at run time; `count` of them, if that is known.
std::optional<Extents> ReducedSomehow(const Extents& dims,
                                      std::optional<size_t> count, bool keep) {
  if (keep) {
    Extents result = dims;
    for (Expr& extent : result) {
      if (!extent.Is(1)) extent = count == dims.size() ? 1 : Expr();
    }
    return result;
  }
  if (!count || *count > dims.size()) return std::nullopt;
  return Extents(dims.size() - *count);
}

void Reduce(Site& site) {
  const bool keep = site.Flag("keepdims", true);
  const std::optional<Extents> given =
      site.Has(1) ? site.Integers(1) : Extents();
  const Extents* dims = site.dims(0);
  if (given && given->empty()) {
    if (site.Flag("noop_with_empty_axes")) return KeepShape(site);
    if (!keep) site.output().dims.emplace();
    if (keep && dims != nullptr) site.output().dims.emplace(dims->size(), 1);
    return;
  }
  if (dims == nullptr) return;
  const std::optional<Shape> axes = given ? ToShape(*given) : std::nullopt;
  if (!axes) {
    site.output().dims = ReducedSomehow(
        *dims, given ? std::optional(given->size()) : std::nullopt, keep);
    return;
  }
  std::vector<bool> reduced(dims->size());
  for (const int64_t listed : *axes) {
    if (const auto axis = site.Axis(listed, dims->size())) {
      reduced[*axis] = true;
    }
  }
  site.output().dims = Reduced(*dims, reduced, keep);
}

// Shape arithmetic reduces a few integers to one. Floats are left alone: their
// sum depends on its order.
template <Element (*kCombine)(const Element&, const Element&)>
void ReduceAndFold(Site& site) {
  Reduce(site);
  const Fact& data = site.input(0);
  const Fact& result = site.output();
  if (!IsInteger(data.dtype) || (!data.constant && !data.elements) ||
      !result.dims || !Product(*result.dims).Is(1)) {
    return;
  }
  const ElementsPtr elements = site.Contents(0);
  if (!elements || elements->empty()) return;
  FoldEach(site, [&](int64_t) {
    // ONNX Runtime may accumulate in doubles.
    constexpr int64_t kExact = int64_t{1} << 53;
    Element total = elements->front();
    for (size_t i = 0; i < elements->size(); ++i) {
      if (i > 0) total = kCombine(total, (*elements)[i]);
      if (total.integer.low() > kExact || total.integer.high() < -kExact) {
        return Element{};
      }
    }
    return total;
  });
}

void ArgReduce(Site& site) {
  site.output().dtype = DATA_TYPE_I64;
  const Extents* dims = site.dims(0);
  if (dims == nullptr) return;
  if (const auto axis = site.Axis(site.node().Int("axis"), dims->size())) {
    std::vector<bool> reduced(dims->size());
    reduced[*axis] = true;
    site.output().dims = Reduced(*dims, reduced, site.Flag("keepdims", true));
  }
}

void Cumulative(Site& site) {
  KeepShape(site);
  const std::optional<int64_t> axis = site.Integer(1).number();
  if (axis && site.dims(0) != nullptr) site.Axis(*axis, site.dims(0)->size());
}

}  // namespace

Rules ReductionRules() {
  return {
      {"ArgMax", ArgReduce},
      {"ArgMin", ArgReduce},
      {"CumProd", Cumulative},
      {"CumSum", Cumulative},
      {"ReduceL1", Reduce},
      {"ReduceL2", Reduce},
      {"ReduceLogSum", Reduce},
      {"ReduceLogSumExp", Reduce},
      {"ReduceMax", ReduceAndFold<arithmetic::Greatest>},
      {"ReduceMean", Reduce},
      {"ReduceMin", ReduceAndFold<arithmetic::Least>},
      {"ReduceProd", ReduceAndFold<arithmetic::Multiply>},
      {"ReduceSum", ReduceAndFold<arithmetic::Add>},
      {"ReduceSumSquare", Reduce},
  };
}

}  // namespace loadstone::graph::ops
