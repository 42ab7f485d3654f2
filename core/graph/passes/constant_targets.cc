#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/graph/passes/editing.h"
#include "core/graph/passes/simplify_shapes.h"

namespace loadstone::graph {
namespace {

// An extent that stays in its place becomes 0, which copies it, and one other
// may become -1. Beside a 0 at run time, -1 is an error, so it is used only
// where the other extents are proved positive.
std::optional<Shape> ConstantReshapeTarget(const ExactFacts& facts,
                                           const ops::Extents& from,
                                           const ops::Extents& asked,
                                           ops::Extents result) {
  if (asked.size() != result.size()) return std::nullopt;
  Shape target;
  std::optional<size_t> rest;
  bool others_positive = true;
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (facts.IsPositive(asked[axis])) result[axis] = asked[axis];
    const ops::Expr& extent = result[axis];
    if (extent.number() && extent.low() > 0) {
      target.push_back(extent.low());
    } else if (axis < from.size() && facts.AreEqual(extent, from[axis])) {
      target.push_back(0);
      others_positive &= facts.IsPositive(extent);
    } else if (rest) {
      return std::nullopt;
    } else {
      rest = axis;
      target.push_back(-1);
    }
  }
  if (!rest) return target;
  // Or a -1 would accept an input that the model refuses.
  const bool fits =
      asked[*rest].Is(-1) || ops::Product(from).SameAs(ops::Product(result));
  if (!fits || !others_positive) return std::nullopt;
  return target;
}

// An extent that the input has already becomes 1.
std::optional<Shape> ConstantExpandTarget(const ExactFacts& facts,
                                          const ops::Extents& from,
                                          ops::Extents asked) {
  for (size_t back = 1; back <= asked.size() && back <= from.size(); ++back) {
    ops::Expr& extent = asked[asked.size() - back];
    if (facts.AreEqual(extent, from[from.size() - back])) extent = 1;
  }
  return ops::ToShape(asked);
}

}  // namespace

absl::Status MakeTargetsConstant(Job& job, const ExactFacts& facts,
                                 Notes& changes) {
  Model& model = job.model;
  for (Node& node : model.main().nodes) {
    const bool reshapes = node.op() == "Reshape";
    if (!reshapes && node.op() != "Expand") continue;
    RETURN_IF_ERROR(job.context.Check());
    const std::optional<ops::Extents>& from = facts.Of(node.input(0)).dims;
    const std::optional<ops::Extents>& result = facts.Of(node.output(0)).dims;
    const std::optional<ops::Extents> asked = facts.Integers(node.input(1));
    if (!from || !result || !asked || model.FindConstant(node.input(1))) {
      continue;
    }
    const std::optional<Shape> target =
        reshapes ? ConstantReshapeTarget(facts, *from, *asked, *result)
                 : ConstantExpandTarget(facts, *from, *asked);
    if (!target) continue;
    node.inputs[1] = AddLiteral(model, Constant::Ints(*target));
    if (reshapes) node.Set("allowzero", int64_t{0});
    changes.AddLazily([&] {
      return absl::StrCat(Describe(model, node), " has a constant target");
    });
  }
  return absl::OkStatus();
}

}  // namespace loadstone::graph
