#include "core/graph/infer/rules/fold.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "core/base/status.h"

namespace loadstone::graph::ops {
namespace {

// Filling a lazy tensor recurses through its steps, so they must stay few.
constexpr int kMaxLazyDepth = 8;

// The number of elements of an output, if they may be computed.
std::optional<int64_t> ComputableCount(const Site& site, const Fact& output) {
  const std::optional<Shape> shape = StaticShape(site, output);
  if (!shape || !IsComputable(output.dtype)) return std::nullopt;
  const int64_t count = *ElementCount(*shape);
  if (count > kMaxComputedElements) return std::nullopt;
  return count;
}

bool HasContents(const Fact& fact) { return fact.constant || fact.elements; }

void Compute(Site& site, Fact& output,
             absl::FunctionRef<Element(int64_t)> compute) {
  const std::optional<int64_t> count = ComputableCount(site, output);
  if (!count || !site.sweep().budget().SpendElements(*count)) return;
  Elements elements;
  elements.reserve(*count);
  for (int64_t i = 0; i < *count; ++i) {
    elements.push_back(Narrow(compute(i), output.dtype));
  }
  if (IsComplete(elements)) {
    auto tensor = Encode(elements, output.dtype, *ToShape(*output.dims),
                         site.sweep().context());
    if (!tensor.ok()) return site.sweep().Abort(tensor.status());
    output.constant.emplace(*std::move(tensor));
  }
  if (*count <= kMaxTrackedElements && IsIntegral(output.dtype)) {
    output.elements = std::make_shared<const Elements>(std::move(elements));
  }
}

int64_t Locate(const Selection& selection, int64_t index) {
  int64_t place = selection.offset;
  for (size_t axis = selection.shape.size(); axis-- > 0;) {
    place += index % selection.shape[axis] * selection.strides[axis];
    index /= selection.shape[axis];
  }
  return place;
}

// The tensor to fold lazily, or null. Short integer tensors are not folded
// lazily: they are shapes and axes, whose elements later rules need.
const LazyTensor* WeightOf(const Fact& fact) {
  if (!fact.constant || fact.constant->is_strings()) return nullptr;
  const LazyTensor& tensor = fact.constant->tensor();
  const bool is_shape = IsIntegral(tensor.dtype()) &&
                        tensor.element_count() <= kMaxTrackedElements;
  return is_shape ? nullptr : &tensor;
}

// Makes `output` the constant `tensor`, which is `depth` steps from stored
// bytes and draws on `source_count` elements. An error in `tensor` only means
// that it has no lazy form.
bool SetLazy(Site& site, Fact& output, absl::StatusOr<LazyTensor> tensor,
             int depth, int64_t source_count) {
  if (tensor.ok()) tensor = tensor->Reshape(*ToShape(*output.dims));
  if (!tensor.ok()) return false;
  Budget& budget = site.sweep().budget();
  const int64_t count = tensor->element_count();
  if (count > std::max(source_count, kMaxComputedElements) ||
      !budget.SpendBytes(tensor->size_bytes())) {
    return false;
  }
  if (depth > kMaxLazyDepth) {
    if (!budget.SpendElements(count)) return false;
    tensor = Materialize(*tensor, site.sweep().context());
    if (!tensor.ok()) {
      site.sweep().Abort(tensor.status());
      return false;
    }
    depth = 0;
  }
  output.constant.emplace(*std::move(tensor));
  output.lazy_depth = depth;
  return true;
}

// The contents of every input, if none is out of reach and some are known.
std::optional<std::vector<ElementsPtr>> AllContents(Site& site) {
  size_t known = 0;
  for (size_t i = 0; i < site.input_count(); ++i) {
    known += HasContents(site.input(i)) ? 1 : 0;
  }
  // Only short integer tensors are worth knowing in part.
  const Fact& output = site.output();
  const std::optional<int64_t> count = ComputableCount(site, output);
  if (!count || known == 0) return std::nullopt;
  if (known < site.input_count() &&
      (*count > kMaxTrackedElements || !IsIntegral(output.dtype))) {
    return std::nullopt;
  }
  std::vector<ElementsPtr> contents;
  for (size_t i = 0; i < site.input_count(); ++i) {
    contents.push_back(site.Contents(i));
    if (!contents.back()) return std::nullopt;
  }
  return contents;
}

bool ConcatLazily(Site& site, size_t axis) {
  std::vector<LazyTensor> parts;
  absl::flat_hash_set<ValueId> seen;
  int64_t source_count = 0;
  int depth = 0;
  bool any_weight = false;
  for (size_t i = 0; i < site.input_count(); ++i) {
    const Fact& part = site.input(i);
    if (!part.constant || part.constant->is_strings()) return false;
    parts.push_back(part.constant->tensor());
    any_weight |= WeightOf(part) != nullptr;
    depth = std::max(depth, part.lazy_depth);
    if (seen.insert(site.node().inputs[i]).second) {
      source_count += parts.back().element_count();
    }
  }
  return any_weight &&
         SetLazy(site, site.output(),
                 LazyTensor::Concat(parts, static_cast<int>(axis)), depth + 1,
                 source_count);
}

}  // namespace

std::optional<Shape> StaticShape(const Site& site, const Fact& fact) {
  if (site.failed() || !fact.dims) return std::nullopt;
  std::optional<Shape> shape = ToShape(*fact.dims);
  if (shape && !ElementCount(*shape).ok()) return std::nullopt;
  return shape;
}

std::vector<int64_t> RowMajorStrides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

Selection BroadcastSelection(const Shape& from, const Shape& to) {
  Selection selection{to, std::vector<int64_t>(to.size() - from.size(), 0)};
  const std::vector<int64_t> strides = RowMajorStrides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    selection.strides.push_back(from[axis] == 1 ? 0 : strides[axis]);
  }
  return selection;
}

void FoldEach(Site& site, absl::FunctionRef<Element(int64_t)> compute) {
  Compute(site, site.output(), compute);
}

void FoldElementwise(
    Site& site, absl::FunctionRef<Element(absl::Span<const Element>)> compute) {
  // Each operand costs as much as the output, whatever its own size.
  constexpr size_t kMaxOperands = 8;
  if (site.input_count() > kMaxOperands) return;
  const auto contents = AllContents(site);
  if (!contents) return;
  const Shape shape = *ToShape(*site.output().dims);
  std::vector<Selection> selections;
  for (size_t i = 0; i < contents->size(); ++i) {
    const std::optional<Shape> from = StaticShape(site, site.input(i));
    if (!from) return;
    selections.push_back(BroadcastSelection(*from, shape));
  }
  Elements operands(contents->size());
  FoldEach(site, [&](int64_t index) {
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i] = (*(*contents)[i])[Locate(selections[i], index)];
    }
    return compute(operands);
  });
}

void FoldSelection(Site& site, const Selection& selection, size_t output) {
  const Fact& source = site.input(0);
  Fact& result = site.output(output);
  if (!HasContents(source) || !StaticShape(site, result)) return;
  const LazyTensor* weight = WeightOf(source);
  const bool forward =
      absl::c_all_of(selection.strides, [](int64_t step) { return step >= 0; });
  if (weight != nullptr && forward &&
      SetLazy(
          site, result,
          weight->Strided(selection.shape, selection.strides, selection.offset),
          source.lazy_depth + 1, weight->element_count())) {
    return;
  }
  if (!ComputableCount(site, result)) return;
  if (const ElementsPtr elements = site.Contents(0)) {
    Compute(site, result, [&](int64_t index) {
      return (*elements)[Locate(selection, index)];
    });
  }
}

void FoldReshape(Site& site) {
  const Fact& source = site.input(0);
  if (!HasContents(source)) return;
  const std::optional<Shape> shape = StaticShape(site, site.output());
  if (!shape) return;
  const int64_t count = *ElementCount(*shape);
  if (!Product(*source.dims).Is(count)) return;
  if (const LazyTensor* weight = WeightOf(source)) {
    SetLazy(site, site.output(), *weight, source.lazy_depth + 1, count);
  } else {
    FoldSelection(site, {{count}, {1}});
  }
}

void FoldConcat(Site& site, size_t axis) {
  const std::optional<Shape> shape = StaticShape(site, site.output());
  if (!shape || ConcatLazily(site, axis)) return;
  const auto contents = AllContents(site);
  if (!contents) return;
  // Each part gives one run of elements for each index of the outer axes.
  const int64_t runs = *ElementCount(absl::MakeSpan(*shape).first(axis));
  std::vector<const Elements*> parts;
  for (const ElementsPtr& part : *contents) {
    if (!part->empty()) parts.push_back(part.get());
  }
  Elements joined;
  for (int64_t run = 0; run < runs && !parts.empty(); ++run) {
    for (const Elements* part : parts) {
      const int64_t length = std::ssize(*part) / runs;
      joined.insert(joined.end(), part->begin() + run * length,
                    part->begin() + (run + 1) * length);
    }
  }
  FoldEach(site, [&](int64_t index) { return joined[index]; });
}

void FoldRepeat(Site& site, const LazyTensor& value) {
  if (const std::optional<Shape> shape = StaticShape(site, site.output())) {
    SetLazy(site, site.output(), value.Strided({*ElementCount(*shape)}, {0}, 0),
            1, 1);
  }
}

}  // namespace loadstone::graph::ops
