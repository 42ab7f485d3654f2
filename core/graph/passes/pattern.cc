#include "core/graph/passes/pattern.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/graph/ir/walk.h"
#include "core/graph/passes/editing.h"

namespace loadstone::graph {

// It is not updated as nodes are replaced. That is safe, because a replacement
// gives the same value, and nothing is removed until the end.
struct Pattern::Index {
  Job& job;
  Notes& changes;
  const std::vector<int>& uses;
  // Of the nodes of one graph that have one output.
  absl::flat_hash_map<ValueId, Node*> producers;
  absl::flat_hash_map<ValueId, Node*> only_readers;
  absl::Status status;
};

Model& Pattern::model() const { return index_->job.model; }

const Context& Pattern::context() const { return index_->job.context; }

void Pattern::Abort(const absl::Status& status) const {
  index_->status.Update(status);
}

const Node* Pattern::Producer(ValueId id, absl::string_view op) const {
  const auto found = index_->producers.find(id);
  return found != index_->producers.end() && found->second->op() == op
             ? found->second
             : nullptr;
}

const Node* Pattern::TakeProducer(ValueId id, absl::string_view op) {
  const Node* node = Producer(id, op);
  if (node && !absl::c_linear_search(parts_, node)) parts_.push_back(node);
  return node;
}

const Node* Pattern::TakeReader(absl::string_view op) {
  const auto found = index_->only_readers.find(result());
  if (found == index_->only_readers.end() || found->second->op() != op) {
    return nullptr;
  }
  last_ = found->second;
  parts_.push_back(last_);
  return last_;
}

ValueId Pattern::TakeOperand(absl::string_view op) {
  const ValueId known = result();
  const Node* node = TakeReader(op);
  if (node == nullptr) return kAbsent;
  return node->inputs[node->inputs[0] == known ? 1 : 0];
}

std::optional<double> Pattern::Scalar(ValueId id, ValueId x) const {
  if (model().TypeOf(id).rank() > std::max(model().TypeOf(x).rank(), 0)) {
    return std::nullopt;
  }
  const auto number = ReadScalar(model(), id, context());
  Abort(number.status());
  return number.value_or(std::optional<double>());
}

bool Pattern::IsClosed() const {
  return absl::c_all_of(parts_, [&](const Node* part) {
    int64_t reads = 0;
    for (const Node* reader : parts_) {
      reads += absl::c_count(reader->inputs, part->outputs[0]);
    }
    return part == last_ || reads == index_->uses[part->outputs[0]];
  });
}

Node& Pattern::Replace(absl::string_view op_type, std::vector<ValueId> inputs) {
  index_->changes.AddLazily([&] {
    return absl::StrCat(Describe(model(), *anchor_), " is part of a ", op_type);
  });
  return *last_ = NodeLike(*anchor_, op_type, std::move(inputs), result());
}

absl::Status MatchPatterns(Job& job, Notes& changes,
                           absl::FunctionRef<void(Pattern)> match) {
  if (!job.model.has_inferred_types) return absl::OkStatus();
  Notes unreported;
  RETURN_IF_ERROR(RemoveDeadNodes(job, unreported));
  const std::vector<int> uses = CountUses(job.model);
  for (const GraphId id : GraphsWithin(job.model)) {
    Pattern::Index index{job, changes, uses};
    std::vector<Node*> anchors;
    for (Node& node : job.model.graph(id).nodes) {
      RETURN_IF_ERROR(job.context.Check());
      if (node.outputs.size() != 1) continue;
      anchors.push_back(&node);
      index.producers[node.outputs[0]] = &node;
      for (const ValueId input : node.inputs) {
        if (input == kAbsent || uses[input] != 1) continue;
        index.only_readers[input] = &node;
      }
    }
    for (Node* anchor : anchors) {
      match(Pattern(index, *anchor));
      RETURN_IF_ERROR(index.status);
      RETURN_IF_ERROR(job.context.Check());
    }
  }
  return RemoveDeadNodes(job, unreported);
}

}  // namespace loadstone::graph
