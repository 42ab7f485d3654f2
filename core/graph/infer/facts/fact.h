#ifndef LOADSTONE_CORE_GRAPH_INFER_FACTS_FACT_H_
#define LOADSTONE_CORE_GRAPH_INFER_FACTS_FACT_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/infer/facts/elements.h"
#include "core/graph/infer/facts/expr.h"
#include "core/graph/ir/constant.h"
#include "core/graph/ir/type.h"

namespace loadstone::graph::ops {

using Extents = std::vector<Expr>;

// The extents, if all are numbers.
std::optional<Shape> ToShape(const Extents& extents);
// "[batch, 3, ?]".
std::string ExtentsText(const Extents& extents);

struct Fact;
using FactPtr = std::shared_ptr<const Fact>;

// What holds of a value in every run: a Type whose extents can be computed
// with, and what is known of the contents.
struct Fact {
  static Fact Tensor(DataType dtype,
                     std::optional<Extents> dims = std::nullopt);
  static Fact Sequence(const Fact& element, Expr count = {});
  static Fact Optional(const Fact& element, Expr count = {});
  static Fact Of(const Constant& constant);
  static Fact Of(const Type& type);

  bool is_container() const { return element != nullptr; }
  // The same, less what it says of a tensor's contents.
  Fact WithoutContents() const;
  // Only the kinds and the element type.
  Fact WithoutShapes() const;

  Type::Kind kind = Type::Kind::kUnknown;
  DataType dtype = DATA_TYPE_UNSPECIFIED;
  std::optional<Extents> dims;

  // What holds of everything in a sequence, optional or map.
  FactPtr element;
  // How many things a sequence or optional holds.
  Expr count;
  // Those of a short sequence one by one; otherwise empty.
  std::vector<FactPtr> items;

  std::optional<Constant> constant;
  // How many lazy steps folding has stacked up in `constant`.
  int lazy_depth = 0;
  // Of a tensor of few elements, some of which may be symbolic or unknown.
  ElementsPtr elements;
};

// What holds of a value that is either `a` or `b`, contents aside.
Fact Join(const Fact& a, const Fact& b);

// Whether both say the same, contents aside.
bool SaysTheSame(const Fact& a, const Fact& b);

}  // namespace loadstone::graph::ops

#endif  // LOADSTONE_CORE_GRAPH_INFER_FACTS_FACT_H_
