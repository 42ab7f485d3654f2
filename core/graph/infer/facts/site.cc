#include "core/graph/infer/facts/site.h"

#include <algorithm>
#include <memory>
#include <numeric>

namespace loadstone::graph::ops {

Site::Site(const Node& node, Sweep& sweep)
    : node_(node),
      sweep_(sweep),
      outputs_(node.outputs.size(), Fact::Tensor(dtype(0))) {}

const Fact& Site::input(size_t i) const {
  static const Fact* const kUnknown = new Fact;
  return Has(i) ? sweep_.FactOf(node_.inputs[i]) : *kUnknown;
}

const Extents* Site::dims(size_t i) const {
  const Fact& fact = input(i);
  return fact.dims ? &*fact.dims : nullptr;
}

Extents Site::Ranked(size_t i, size_t rank) {
  const Extents* found = dims(i);
  if (found != nullptr && found->size() == rank) return *found;
  if (found != nullptr) {
    Fail("input ", i, " must have rank ", rank, ", but its shape is ",
         ExtentsText(*found));
  }
  return Extents(rank);
}

const Extents* Site::AtLeast(size_t i, size_t rank) {
  const Extents* found = dims(i);
  if (found == nullptr || found->size() >= rank) return found;
  Fail("input ", i, " must have rank ", rank, " or more, but its shape is ",
       ExtentsText(*found));
  return nullptr;
}

DataType Site::SharedType(size_t first, size_t last) {
  DataType shared = DATA_TYPE_UNSPECIFIED;
  for (size_t i = first; i <= last && i < input_count(); ++i) {
    if (dtype(i) == DATA_TYPE_UNSPECIFIED) continue;
    if (shared != DATA_TYPE_UNSPECIFIED && dtype(i) != shared) {
      Fail("its inputs must have one type, but they are ", DataTypeName(shared),
           " and ", DataTypeName(dtype(i)));
    }
    shared = dtype(i);
  }
  return shared;
}

ElementsPtr Site::Contents(size_t i) {
  if (!Has(i)) return nullptr;
  Fact& fact = sweep_.FactOf(node_.inputs[i]);
  reads_data_ |= fact.from_data;
  if (fact.elements) return fact.elements;
  if (!fact.dims || !IsComputable(fact.dtype)) return nullptr;
  const std::optional<Shape> shape = ToShape(*fact.dims);
  const std::optional<int64_t> count =
      shape ? Product(*fact.dims).number() : std::nullopt;
  if (!count) return nullptr;
  const bool tracked = *count <= kMaxTrackedElements;
  if (!fact.constant) {
    return tracked ? std::make_shared<const Elements>(*count) : nullptr;
  }
  if (!sweep_.budget().SpendElements(*count)) return nullptr;
  auto decoded = Decode(fact.constant->tensor(), sweep_.context());
  if (!decoded.ok()) {
    sweep_.Abort(decoded.status());
    return nullptr;
  }
  auto elements = std::make_shared<const Elements>(*std::move(decoded));
  if (tracked) fact.elements = elements;
  return elements;
}

std::optional<std::vector<Expr>> Site::Integers(size_t i) {
  if (dtype(i) != DATA_TYPE_UNSPECIFIED && !IsIntegral(dtype(i))) {
    Fail("input ", i, " must hold integers, not ", DataTypeName(dtype(i)));
    return std::nullopt;
  }
  const ElementsPtr elements = Contents(i);
  if (!elements) return std::nullopt;
  std::vector<Expr> integers;
  integers.reserve(elements->size());
  for (const Element& element : *elements) integers.push_back(element.integer);
  return integers;
}

std::optional<std::vector<int64_t>> Site::Numbers(size_t i) {
  const std::optional<std::vector<Expr>> integers = Integers(i);
  return integers ? ToShape(*integers) : std::nullopt;
}

std::optional<std::vector<double>> Site::Reals(size_t i) {
  const ElementsPtr elements = Contents(i);
  if (!elements) return std::nullopt;
  std::vector<double> reals;
  for (const Element& element : *elements) {
    if (!element.real) return std::nullopt;
    reals.push_back(*element.real);
  }
  return reals;
}

Expr Site::Integer(size_t i) {
  const std::optional<std::vector<Expr>> integers = Integers(i);
  if (!integers) return {};
  if (integers->size() == 1) return integers->front();
  Fail("input ", i, " must be one integer, but has ", integers->size());
  return {};
}

std::optional<size_t> Site::Axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis >= -count && axis < count) return axis < 0 ? axis + count : axis;
  Fail("axis ", axis, " is out of range for rank ", rank);
  return std::nullopt;
}

std::optional<std::vector<size_t>> Site::Axes(absl::Span<const int64_t> axes,
                                              size_t rank) {
  std::vector<size_t> result;
  std::vector<bool> seen(rank);
  for (const int64_t given : axes) {
    const std::optional<size_t> axis = Axis(given, rank);
    if (!axis) return std::nullopt;
    if (seen[*axis]) {
      Fail("axis ", *axis, " is given twice");
      return std::nullopt;
    }
    seen[*axis] = true;
    result.push_back(*axis);
  }
  return result;
}

DataType Site::TypeAttribute(absl::string_view name, DataType fallback) {
  const int64_t number = node_.Int(name);
  if (number == 0) return fallback;
  const DataType named = FromOnnxType(number);
  if (named == DATA_TYPE_UNSPECIFIED) {
    Fail("'", name, "' is ", number, ", which is no element type");
  }
  return named;
}

bool Site::Flag(absl::string_view name, bool fallback) {
  const int64_t number = node_.Int(name, fallback ? 1 : 0);
  if (number != 0 && number != 1) {
    Fail("'", name, "' must be 0 or 1, but is ", number);
  }
  return number == 1;
}

int64_t Site::Positive(absl::string_view name, int64_t fallback) {
  const int64_t number = node_.Int(name, fallback);
  if (number > 0) return number;
  Fail("'", name, "' must be positive, but is ", number);
  return 1;
}

Expr Site::Agree(const Expr& a, const Expr& b, absl::string_view what) {
  if (a.number() && b.number() && !a.SameAs(b)) {
    Fail(what, " must be equal, but are ", a.Text(), " and ", b.Text());
  }
  if (a.number() || a.SameAs(b) || !b.known()) return a;
  return b.number() || !a.Name() ? b : a;
}

Extents Site::Broadcast(const Extents& a, const Extents& b) {
  const Extents& shorter = a.size() < b.size() ? a : b;
  Extents result = a.size() < b.size() ? b : a;
  const size_t skipped = result.size() - shorter.size();
  for (size_t i = 0; i < shorter.size(); ++i) {
    Expr& extent = result[skipped + i];
    const Expr& other = shorter[i];
    if (extent.number() && other.number() && !extent.SameAs(other) &&
        !extent.Is(1) && !other.Is(1)) {
      Fail("the shapes ", ExtentsText(a), " and ", ExtentsText(b),
           " do not broadcast");
    }
    extent = BroadcastExtent(extent, other);
  }
  return result;
}

std::optional<Extents> Site::BroadcastInputs(size_t last) {
  Extents result;
  for (size_t i = 0; i <= last && i < input_count(); ++i) {
    if (dims(i) == nullptr) return std::nullopt;
    result = Broadcast(result, *dims(i));
  }
  return result;
}

Expr Site::Share(const Expr& whole, const Expr& parts, absl::string_view what) {
  const Expr share = FloorDivide(whole, parts);
  if (whole.number() && parts.number() && !(share * parts).SameAs(whole)) {
    Fail(what, ", ", whole.Text(), ", is not a multiple of ", parts.Text());
  }
  return share;
}

std::vector<int64_t> AllAxes(size_t rank) {
  std::vector<int64_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace loadstone::graph::ops
