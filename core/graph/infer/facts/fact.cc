#include "core/graph/infer/facts/fact.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/text.h"

namespace loadstone::graph::ops {
namespace {

using Kind = Type::Kind;

Fact Container(Kind kind, const Fact& element, Expr count) {
  return {.kind = kind,
          .element = std::make_shared<const Fact>(element.WithoutContents()),
          .count = std::move(count)};
}

// Converters write these for "any extent", without meaning that all are equal.
bool IsPlaceholder(absl::string_view symbol) {
  return symbol == "?" || symbol == "*" || symbol == "None" || symbol == "-1";
}

// In a sequence or map, one symbol often stands for extents that differ from
// item to item, so it says nothing there.
Fact FromType(const Type& type, bool keep_symbols) {
  Fact fact{.kind = type.kind, .dtype = type.dtype};
  if (type.element) {
    fact.element = std::make_shared<const Fact>(
        FromType(*type.element, keep_symbols && type.kind == Kind::kOptional));
  }
  if (!type.dims) return fact;
  fact.dims.emplace();
  for (const Dim& dim : *type.dims) {
    Expr& extent = fact.dims->emplace_back();
    if (dim.is_number()) {
      extent = dim.number();
    } else if (dim.is_symbol() && keep_symbols &&
               !IsPlaceholder(dim.symbol())) {
      extent = Expr::Symbol(dim.symbol());
    }
  }
  return fact;
}

Expr Join(const Expr& a, const Expr& b) { return a.SameAs(b) ? a : Expr(); }

bool SaysTheSame(const Expr& a, const Expr& b) {
  return a.SameAs(b) || (!a.known() && !b.known());
}

}  // namespace

std::optional<Shape> ToShape(const Extents& extents) {
  Shape shape;
  shape.reserve(extents.size());
  for (const Expr& extent : extents) {
    if (!extent.number()) return std::nullopt;
    shape.push_back(*extent.number());
  }
  return shape;
}

std::string ExtentsText(const Extents& extents) {
  constexpr size_t kMaxBytes = 120;
  const auto append = [](std::string* text, const Expr& extent) {
    text->append(Printable(extent.Text()));
  };
  return absl::StrCat(
      "[", Abbreviate(absl::StrJoin(extents, ", ", append), kMaxBytes), "]");
}

Fact Fact::Tensor(DataType dtype, std::optional<Extents> dims) {
  return {.kind = Kind::kTensor, .dtype = dtype, .dims = std::move(dims)};
}

Fact Fact::Sequence(const Fact& element, Expr count) {
  return Container(Kind::kSequence, element, std::move(count));
}

Fact Fact::Optional(const Fact& element, Expr count) {
  return Container(Kind::kOptional, element, std::move(count));
}

Fact Fact::Of(const Constant& constant) {
  Fact fact = Tensor(constant.dtype(),
                     Extents(constant.shape().begin(), constant.shape().end()));
  fact.constant = constant;
  return fact;
}

Fact Fact::Of(const Type& type) { return FromType(type, true); }

Fact Fact::WithoutContents() const {
  return {.kind = kind,
          .dtype = dtype,
          .dims = dims,
          .element = element,
          .count = count,
          .items = items};
}

Fact Fact::WithoutShapes() const {
  Fact bare{.kind = kind, .dtype = dtype};
  if (element) {
    bare.element = std::make_shared<const Fact>(element->WithoutShapes());
  }
  return bare;
}

Fact Join(const Fact& a, const Fact& b) {
  if (a.kind == Kind::kUnknown || b.kind == Kind::kUnknown) return {};
  if (a.kind != b.kind) {
    // A loop may take an optional and hand back what it holds.
    if (a.kind == Kind::kOptional) return Fact::Optional(Join(*a.element, b));
    if (b.kind == Kind::kOptional) return Fact::Optional(Join(a, *b.element));
    return {};
  }
  Fact joined{.kind = a.kind, .count = Join(a.count, b.count)};
  if (a.dtype == b.dtype) joined.dtype = a.dtype;
  if (a.dims && b.dims && a.dims->size() == b.dims->size()) {
    joined.dims.emplace();
    for (size_t i = 0; i < a.dims->size(); ++i) {
      joined.dims->push_back(Join((*a.dims)[i], (*b.dims)[i]));
    }
  }
  if (a.count.Is(0) || b.count.Is(0)) {
    joined.element = a.count.Is(0) ? b.element : a.element;
  } else if (a.element) {
    joined.element = std::make_shared<const Fact>(Join(*a.element, *b.element));
  }
  return joined;
}

bool SaysTheSame(const Fact& a, const Fact& b) {
  const auto same = [](const Expr& x, const Expr& y) {
    return SaysTheSame(x, y);
  };
  return a.kind == b.kind && a.dtype == b.dtype && same(a.count, b.count) &&
         a.items == b.items && a.dims.has_value() == b.dims.has_value() &&
         (!a.dims || absl::c_equal(*a.dims, *b.dims, same)) &&
         (!a.element || SaysTheSame(*a.element, *b.element));
}

}  // namespace loadstone::graph::ops
