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

// What is true of a value in every run of the model. It is like a Type, but its
// extents are formulas, and it may also know the value's contents.
struct Fact {
  static Fact Tensor(DataType dtype,
                     std::optional<Extents> dims = std::nullopt);
  static Fact Sequence(const Fact& element, Expr count = {});
  static Fact Optional(const Fact& element, Expr count = {});
  static Fact Of(const Constant& constant);
  static Fact Of(const Type& type);

  bool is_container() const { return element != nullptr; }
  // A copy that says nothing of a tensor's contents.
  Fact WithoutContents() const;
  // Only the kinds and the element type.
  Fact WithoutShapes() const;

  Type::Kind kind = Type::Kind::kUnknown;
  DataType dtype = DATA_TYPE_UNSPECIFIED;
  std::optional<Extents> dims;

  // What is true of every item of a sequence, optional or map.
  FactPtr element;
  // How many things a sequence or optional holds.
  Expr count;
  // A fact for each item of a short sequence; otherwise empty.
  std::vector<FactPtr> items;

  std::optional<Constant> constant;
  // How many lazy steps folding has stacked up in `constant`.
  int lazy_depth = 0;
  // The elements of a short tensor. Some may be symbolic or unknown.
  ElementsPtr elements;

  // Whether its contents depend on those of the model's inputs, rather than
  // on their shapes alone. The sweep sets this and the next, not the rules.
  bool from_data = false;
  // Whether an unknown operator is the reason that its rank is unknown.
  bool obscured = false;
};

// What is true of a value that may be either `a` or `b`, contents aside. F32[2,
// 3] and F32[2, 5] join to F32[2, ?].
Fact Join(const Fact& a, const Fact& b);

// Whether both say the same, contents aside.
bool SaysTheSame(const Fact& a, const Fact& b);

}  // namespace loadstone::graph::ops

#endif  // LOADSTONE_CORE_GRAPH_INFER_FACTS_FACT_H_
