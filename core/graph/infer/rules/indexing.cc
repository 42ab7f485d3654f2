#include <cstdint>
#include <optional>
#include <vector>

#include "core/graph/infer/rules/fold.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

// The step between the indices, if it is always the same.
std::optional<int64_t> CommonStep(const std::vector<int64_t>& indices) {
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 0;
  for (size_t i = 1; i < indices.size(); ++i) {
    if (indices[i] - indices[i - 1] != step) return std::nullopt;
  }
  return step;
}

void FoldGather(Site& site, size_t axis) {
  const Fact& data = site.input(0);
  const std::optional<int64_t> extent = (*data.dims)[axis].number();
  const bool foldable = data.constant || data.elements;
  // Long lists of indices are only worth reading in order to fold.
  if (!extent ||
      (!foldable && Product(*site.dims(1)).high() > kMaxTrackedElements)) {
    return;
  }
  std::optional<std::vector<int64_t>> indices = site.Numbers(1);
  if (!indices) return;
  for (int64_t& index : *indices) {
    if (index < -*extent || index >= *extent) {
      return site.Fail("index ", index, " is out of range for axis ", axis,
                       " of ", ExtentsText(*data.dims));
    }
    if (index < 0) index += *extent;
  }
  const std::optional<Shape> from = StaticShape(site, data);
  if (!foldable || !from) return;
  const int64_t count = std::ssize(*indices);
  Selection selection{*from, RowMajorStrides(*from)};
  const int64_t inner = selection.strides[axis];
  if (const std::optional<int64_t> step = CommonStep(*indices)) {
    selection.shape[axis] = count;
    selection.strides[axis] *= *step;
    selection.offset = count == 0 ? 0 : indices->front() * inner;
    return FoldSelection(site, selection);
  }
  const ElementsPtr elements = site.Contents(0);
  if (!elements) return;
  FoldEach(site, [&](int64_t i) {
    const int64_t row = i / inner / count * *extent;
    return (
        *elements)[(row + (*indices)[i / inner % count]) * inner + i % inner];
  });
}

void Gather(Site& site) {
  const Extents* data = site.dims(0);
  const Extents* indices = site.dims(1);
  if (data == nullptr) return;
  const auto axis = site.Axis(site.node().Int("axis"), data->size());
  if (!axis || indices == nullptr) return;
  Extents& result = site.output().dims.emplace(*data);
  result.insert(result.erase(result.begin() + *axis), indices->begin(),
                indices->end());
  FoldGather(site, *axis);
}

void GatherElements(Site& site) {
  site.output().dims = site.input(1).dims;
  if (const Extents* data = site.dims(0)) {
    site.Axis(site.node().Int("axis"), data->size());
    site.output().dims = site.Ranked(1, data->size());
  }
}

void GatherND(Site& site) {
  const Extents* data = site.AtLeast(0, 1);
  const Extents* indices = site.AtLeast(1, 1);
  if (data == nullptr || indices == nullptr) return;
  const int64_t batch = site.node().Int("batch_dims");
  if (batch < 0 || batch >= std::ssize(*indices)) {
    return site.Fail("'batch_dims' is ", batch, ", but the indices have rank ",
                     indices->size());
  }
  const std::optional<int64_t> depth = indices->back().number();
  if (!depth) return;
  if (*depth > std::ssize(*data) - batch) {
    return site.Fail("indices of shape ", ExtentsText(*indices),
                     " reach past the last axis of ", ExtentsText(*data));
  }
  Extents& result =
      site.output().dims.emplace(indices->begin(), indices->end() - 1);
  result.insert(result.end(), data->begin() + batch + *depth, data->end());
}

void Compress(Site& site) {
  site.SizeByData();
  Expr count;
  if (const std::optional<Extents> condition = site.Integers(1)) {
    count = Sum(*condition);
  }
  const Extents* dims = site.dims(0);
  // A condition longer than the data is cut short.
  const auto within = [&](const Expr& extent) {
    return site.dims(1) != nullptr &&
           IsLess(extent, Product(*site.dims(1))) == false;
  };
  if (!site.node().Has("axis")) {
    site.output().dims.emplace(1,
                               dims && within(Product(*dims)) ? count : Expr());
  } else if (dims != nullptr) {
    if (const auto axis = site.Axis(site.node().Int("axis"), dims->size())) {
      site.output().dims.emplace(*dims)[*axis] =
          within((*dims)[*axis]) ? count : Expr();
    }
  }
}

void NonZero(Site& site) {
  site.SizeByData();
  const Extents* dims = site.dims(0);
  // Runtimes disagree on whether a scalar has one coordinate or none.
  const Expr rank = dims && !dims->empty() ? Expr(std::ssize(*dims)) : Expr();
  site.output() = Fact::Tensor(DATA_TYPE_I64, Extents{rank, Expr()});
}

Expr OneHotDepth(Site& site) {
  if (!IsFloat(site.dtype(1))) return site.Integer(1);
  constexpr double kMaxDepth = 0x1p53;
  const std::optional<std::vector<double>> depth = site.Reals(1);
  if (!depth || depth->size() != 1) return {};
  if (!(depth->front() >= 0 && depth->front() < kMaxDepth)) return {};
  return static_cast<int64_t>(depth->front());
}

void OneHot(Site& site) {
  site.output().dtype = site.dtype(2);
  const Extents* dims = site.dims(0);
  if (dims == nullptr) return;
  if (const auto axis =
          site.Axis(site.node().Int("axis", -1), dims->size() + 1)) {
    Extents& result = site.output().dims.emplace(*dims);
    result.insert(result.begin() + *axis, OneHotDepth(site));
  }
}

void TopK(Site& site) {
  site.output(1).dtype = DATA_TYPE_I64;
  const Extents* dims = site.dims(0);
  if (dims == nullptr) return;
  const auto axis = site.Axis(site.node().Int("axis", -1), dims->size());
  if (!axis) return;
  const Expr k = site.Integer(1);
  if (k.number() && k.low() > (*dims)[*axis].high()) {
    site.Fail("k is ", k.Text(), ", more than axis ", *axis, " of ",
              ExtentsText(*dims), " has");
  }
  site.output(0).dims.emplace(*dims)[*axis] = k;
  site.output(1).dims = site.output(0).dims;
}

void Unique(Site& site) {
  site.SizeByData();
  for (size_t i = 1; i < site.output_count(); ++i) {
    site.output(i) = Fact::Tensor(DATA_TYPE_I64, Extents(1));
  }
  const Extents* dims = site.dims(0);
  if (!site.node().Has("axis")) {
    site.output(0).dims.emplace(1);
    if (dims != nullptr) site.output(2).dims.emplace(1, Product(*dims));
  } else if (dims != nullptr) {
    if (const auto axis = site.Axis(site.node().Int("axis"), dims->size())) {
      site.output(0).dims.emplace(*dims)[*axis] = Expr();
      site.output(2).dims.emplace(1, (*dims)[*axis]);
    }
  }
}

// Of an operator that needs a matrix or a stack of them.
void KeepMatrices(Site& site) {
  site.AtLeast(0, 2);
  KeepShape(site);
}

}  // namespace

Rules IndexingRules() {
  return {
      {"Compress", Compress},
      {"Gather", Gather},
      {"GatherElements", GatherElements},
      {"GatherND", GatherND},
      {"NonZero", NonZero},
      {"OneHot", OneHot},
      {"ReverseSequence", KeepMatrices},
      {"Scatter", KeepShapeAlongAxis},
      {"ScatterElements", KeepShapeAlongAxis},
      {"ScatterND", KeepShape},
      {"TensorScatter", KeepShapeAlongAxis},
      {"TopK", TopK},
      {"Trilu", KeepMatrices},
      {"Unique", Unique},
  };
}

}  // namespace loadstone::graph::ops
