#ifndef LOADSTONE_CORE_GRAPH_PASSES_PATTERN_H_
#define LOADSTONE_CORE_GRAPH_PASSES_PATTERN_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/graph/ir/ir.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {

// A few nodes of one graph that may be one operator, written out. A matcher
// starts from one telling node, the anchor, and takes others in. Cheap to copy,
// so that a matcher can try one reading and go back.
class Pattern {
 public:
  struct Index;

  Pattern(Index& index, Node& anchor)
      : index_(&index), anchor_(&anchor), parts_{&anchor}, last_(&anchor) {}

  Model& model() const;
  const Context& context() const;
  // Fails the pass once the matcher returns.
  void Abort(const absl::Status& status) const;

  const Node& anchor() const { return *anchor_; }
  // The output of the last node.
  ValueId result() const { return last_->outputs[0]; }

  // The node of this graph that gives `id`, if it is an `op`.
  const Node* Producer(ValueId id, absl::string_view op) const;
  // The same, and takes it in.
  const Node* TakeProducer(ValueId id, absl::string_view op);
  // Takes in, as the new last node, the only reader of result() if it is an
  // `op`.
  const Node* TakeReader(absl::string_view op);
  // The same for an Add or a Mul. Returns its other operand, or kAbsent.
  ValueId TakeOperand(absl::string_view op);

  // The number in `id`, if that is a float constant of one element which adds
  // no axis to `x` by broadcasting.
  std::optional<double> Scalar(ValueId id, ValueId x) const;

  // Whether nothing else reads what its nodes give, apart from result().
  bool IsClosed() const;
  // Makes the last node an `op_type` with the name of the anchor.
  Node& Replace(absl::string_view op_type, std::vector<ValueId> inputs);

 private:
  Index* index_;
  const Node* anchor_;
  std::vector<const Node*> parts_;
  Node* last_;
};

// Calls `match` with each node of each graph as an anchor, and then removes the
// dead nodes.
absl::Status MatchPatterns(Job& job, Notes& changes,
                           absl::FunctionRef<void(Pattern)> match);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_PASSES_PATTERN_H_
