#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/graph/infer/facts/site.h"
#include "core/graph/passes/editing.h"
#include "core/graph/passes/simplify_shapes.h"

namespace loadstone::graph {
namespace {

// 0, 1, ..., with the last two swapped. `rank` is 2 or more.
std::vector<int64_t> MatrixTransposition(size_t rank) {
  std::vector<int64_t> axes = ops::AllAxes(rank);
  std::swap(axes[rank - 2], axes[rank - 1]);
  return axes;
}

class NoOpBypasser {
 public:
  NoOpBypasser(Job& job, const ExactFacts& facts, Notes& changes)
      : job_(job), model_(job.model), facts_(facts), changes_(changes) {}

  absl::Status Run() {
    for (Node& node : model_.main().nodes) {
      RETURN_IF_ERROR(job_.context.Check());
      replacements_.Apply(node.inputs);
      if (node.outputs.size() != 1 || node.outputs[0] == kAbsent) continue;
      if (JoinTransposes(node) || JoinUnsqueezes(node) ||
          UnwrapTranspose(node)) {
        Note("joined to the nodes before it: ", node);
      }
      ASSIGN_OR_RETURN(const ValueId same, UnchangedInput(node));
      if (same == kAbsent) {
        producers_[node.outputs[0]] = &node;
        continue;
      }
      Note("removed ", node);
      replacements_.Add(node.outputs[0], same);
    }
    replacements_.ApplyEverywhere(model_);
    return absl::OkStatus();
  }

 private:
  void Note(absl::string_view what, const Node& node) {
    changes_.AddLazily(
        [&] { return absl::StrCat(what, Describe(model_, node)); });
  }

  const std::optional<ops::Extents>& DimsOf(ValueId id) const {
    return facts_.Of(id).dims;
  }

  // The producer of the first input of `node`, if it is an `op`.
  const Node* Before(const Node& node, absl::string_view op) const {
    const auto found = producers_.find(node.input(0));
    return found != producers_.end() && found->second->op() == op
               ? found->second
               : nullptr;
  }

  // Empty unless `node` is a Transpose with a sound `perm` of a known rank.
  std::vector<int64_t> Permutation(const Node& node) const {
    const std::optional<ops::Extents>& dims = DimsOf(node.input(0));
    if (node.op() != "Transpose" || !dims) return {};
    const std::vector<int64_t> all = ops::AllAxes(dims->size());
    const absl::Span<const int64_t> given = node.Ints("perm");
    if (given.empty()) return {all.rbegin(), all.rend()};
    if (!absl::c_is_permutation(given, all)) return {};
    return {given.begin(), given.end()};
  }

  bool JoinTransposes(Node& node) const {
    const Node* first = Before(node, "Transpose");
    if (first == nullptr) return false;
    std::vector<int64_t> outer = Permutation(node);
    const std::vector<int64_t> inner = Permutation(*first);
    if (outer.empty() || outer.size() != inner.size()) return false;
    for (int64_t& axis : outer) axis = inner[axis];
    node.inputs[0] = first->inputs[0];
    node.Set("perm", std::move(outer));
    return true;
  }

  // For each axis of an Unsqueeze's result, whether it is new. Empty if that is
  // not known.
  std::vector<bool> InsertedAxes(const Node& node) const {
    const std::optional<ops::Extents>& dims = DimsOf(node.output(0));
    const auto joined = joined_axes_.find(node.output(0));
    if (joined != joined_axes_.end()) return joined->second;
    const std::optional<ops::Extents> axes = facts_.Integers(node.input(1));
    if (!dims || !axes) return {};
    const int64_t rank = std::ssize(*dims);
    std::vector<bool> inserted(rank);
    for (const ops::Expr& axis : *axes) {
      if (!axis.number() || axis.low() < -rank || axis.low() >= rank) return {};
      inserted[(axis.low() + rank) % rank] = true;
    }
    return inserted;
  }

  bool JoinUnsqueezes(Node& node) {
    const Node* first = Before(node, "Unsqueeze");
    if (node.op() != "Unsqueeze" || first == nullptr) return false;
    std::vector<bool> outer = InsertedAxes(node);
    const std::vector<bool> inner = InsertedAxes(*first);
    if (inner.empty() || absl::c_count(outer, false) != std::ssize(inner)) {
      return false;
    }
    std::vector<int64_t> axes;
    auto next = inner.begin();
    for (int64_t axis = 0; axis < std::ssize(outer); ++axis) {
      if (!outer[axis]) outer[axis] = *next++;
      if (outer[axis]) axes.push_back(axis);
    }
    node.inputs = {first->inputs[0], AddLiteral(model_, Constant::Ints(axes))};
    joined_axes_[node.outputs[0]] = std::move(outer);
    return true;
  }

  // Torch transposes a batch of matrices by flattening the batch, swapping the
  // other two axes, and restoring the batch.
  bool UnwrapTranspose(Node& node) const {
    const Node* swap = Before(node, "Transpose");
    const Node* flatten = swap ? Before(*swap, "Reshape") : nullptr;
    if (node.op() != "Reshape" || flatten == nullptr) return false;
    std::optional<ops::Extents> dims = DimsOf(flatten->input(0));
    const std::optional<ops::Extents>& flat = DimsOf(flatten->output(0));
    const std::optional<ops::Extents>& result = DimsOf(node.output(0));
    if (!dims || !flat || !result || dims->size() < 2 || flat->size() < 2 ||
        Permutation(*swap) != MatrixTransposition(flat->size()) ||
        !facts_.AreEqual(ops::Extents(dims->end() - 2, dims->end()),
                         ops::Extents(flat->end() - 2, flat->end()))) {
      return false;
    }
    std::swap((*dims)[dims->size() - 2], dims->back());
    if (!facts_.AreEqual(*dims, *result)) return false;
    node = NodeLike(node, "Transpose", {flatten->inputs[0]}, node.outputs[0]);
    node.Set("perm", MatrixTransposition(dims->size()));
    return true;
  }

  bool KeepsShapeOf(const Node& node, ValueId input) const {
    const std::optional<ops::Extents>& from = DimsOf(input);
    const std::optional<ops::Extents>& to = DimsOf(node.outputs[0]);
    return from && to && facts_.AreEqual(*from, *to);
  }

  bool StepsForward(const Node& slice) const {
    if (slice.input(4) == kAbsent) return true;
    const std::optional<ops::Extents> steps = facts_.Integers(slice.input(4));
    return steps && absl::c_all_of(*steps, [](const ops::Expr& step) {
             return step.low() > 0;
           });
  }

  // Whether `cast` gives back the floats that the cast before it has widened.
  bool UndoesWidening(const Node& cast) const {
    const Node* widening = Before(cast, "Cast");
    if (widening == nullptr) return false;
    const DataType narrow = model_.TypeOf(widening->inputs[0]).dtype;
    const DataType wide = model_.TypeOf(cast.inputs[0]).dtype;
    return narrow == model_.TypeOf(cast.outputs[0]).dtype &&
           ops::IsComputable(narrow) && IsFloat(narrow) && IsFloat(wide) &&
           BitWidth(wide) > BitWidth(narrow);
  }

  // An earlier value that equals the node's output, or kAbsent.
  absl::StatusOr<ValueId> UnchangedInput(const Node& node) const {
    const absl::string_view op = node.op();
    const ValueId x = node.input(0);
    if (op == "Mul" || op == "Div") return OtherFactorOfOne(node);
    if (op == "Cast" && UndoesWidening(node)) {
      return Before(node, "Cast")->inputs[0];
    }
    bool same = false;
    if (op == "Cast" || op == "CastLike") {
      // A cast to a float of 8 bits saturates infinities.
      const DataType dtype = model_.TypeOf(x).dtype;
      same = ops::IsComputable(dtype) &&
             dtype == model_.TypeOf(node.outputs[0]).dtype;
    } else if (op == "Transpose") {
      const std::vector<int64_t> axes = Permutation(node);
      same = !axes.empty() && absl::c_is_sorted(axes);
    } else if (op == "Concat") {
      same = node.inputs.size() == 1;
    } else if (op == "Expand" || op == "Flatten" || op == "Reshape" ||
               op == "Tile" || (op == "Slice" && StepsForward(node))) {
      same = KeepsShapeOf(node, x);
    }
    return same ? x : kAbsent;
  }

  absl::StatusOr<ValueId> OtherFactorOfOne(const Node& node) const {
    for (int side = node.op() == "Div" ? 1 : 0; side < 2; ++side) {
      const ValueId factor = node.inputs[side];
      // A weight that is 1 may yet be trained.
      if (!model_.values[factor].is_literal) continue;
      ASSIGN_OR_RETURN(const std::optional<double> number,
                       ReadScalar(model_, factor, job_.context));
      const ValueId other = node.inputs[1 - side];
      if (number == 1.0 && KeepsShapeOf(node, other)) return other;
    }
    return kAbsent;
  }

  Job& job_;
  Model& model_;
  const ExactFacts& facts_;
  Notes& changes_;
  Replacements replacements_;
  absl::flat_hash_map<ValueId, const Node*> producers_;
  // InsertedAxes() of the nodes whose axes are too new to have facts.
  absl::flat_hash_map<ValueId, std::vector<bool>> joined_axes_;
};

}  // namespace

absl::Status BypassNoOps(Job& job, const ExactFacts& facts, Notes& changes) {
  return NoOpBypasser(job, facts, changes).Run();
}

}  // namespace loadstone::graph
