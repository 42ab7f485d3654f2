#include <initializer_list>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/graph/infer/propagate.h"
#include "core/graph/ir/walk.h"
#include "core/graph/lower/rules.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {
namespace {

// About what a new node takes, with its values.
constexpr uint64_t kBytesPerLoweredNode = 2048;

const lower::Rule* FindLowering(const Model& model, const lower::Rules& rules,
                                const Node& node) {
  // A function that was not inlined may have an operator's name.
  if (node.schema != nullptr || !model.functions.empty()) return nullptr;
  const std::string name = OperatorName(node);
  const auto found = absl::c_find_if(
      rules, [&](const lower::Rule& rule) { return rule.name == name; });
  return found == rules.end() ? nullptr : &*found;
}

bool AnyToLower(const Model& model, const lower::Rules& rules) {
  bool any = false;
  ForEachNode(model, [&](const Node& node) {
    any = any || FindLowering(model, rules, node) != nullptr;
  });
  return any;
}

absl::Status LowerAll(Job& job, const lower::Rules& rules, Notes& changes) {
  Model& model = job.model;
  const std::vector<int> uses = CountUses(model);
  lower::MadeConstants constants;
  uint64_t count = 0;
  for (const GraphId id : GraphsWithin(model)) {
    std::vector<Node>& nodes = model.graph(id).nodes;
    for (Node& node : std::exchange(nodes, {})) {
      std::optional<std::vector<Node>> made;
      if (const lower::Rule* rule = FindLowering(model, rules, node)) {
        // A rule may make a node for each input, and each takes this one's
        // name.
        RETURN_IF_ERROR(
            ExpectMemory(node.inputs.size() *
                             (kBytesPerLoweredNode + node.original_name.size()),
                         job.context));
        lower::Lowering lowering(model, uses, constants, node);
        rule->apply(lowering);
        made = lowering.Finish();
        node.why_kept = lowering.reason();
        if (!made) {
          job.findings.warnings.Add(absl::StrCat(
              Describe(model, node), " is not lowered: ", node.why_kept));
        }
        RETURN_IF_ERROR(job.context.Check());
      }
      count += made ? made->size() : 1;
      RETURN_IF_ERROR(job.context.limits().graph_nodes.Check(
          count, "the count of nodes with operators lowered"));
      if (made) {
        changes.Add(absl::StrCat("lowered ", Describe(model, node)));
        RETURN_IF_ERROR(
            ExpectMemory(made->size() * kBytesPerLoweredNode, job.context));
        absl::c_move(*made, std::back_inserter(nodes));
        continue;
      }
      nodes.push_back(std::move(node));
    }
  }
  return absl::OkStatus();
}

const lower::Rules* JoinLowerings(
    std::initializer_list<lower::Rules (*)()> families) {
  auto* rules = new lower::Rules;
  for (const auto family : families) {
    absl::c_copy(family(), std::back_inserter(*rules));
  }
  return rules;
}

const lower::Rules& UntypedLowerings() {
  static const auto* const kRules = JoinLowerings(
      {lower::EmbeddingRules, lower::PackedTableRules, lower::RetiredRules});
  return *kRules;
}

const lower::Rules& TypedLowerings() {
  static const auto* const kRules = JoinLowerings(
      {lower::AttentionRules, lower::FusedRules, lower::GroupQueryRules,
       lower::NormRules, lower::PackedWeightRules, lower::QuantizedRules});
  return *kRules;
}

}  // namespace

absl::Status LowerWithoutTypes(Job& job, Notes& changes) {
  job.upgrades_past_retired = true;
  if (!AnyToLower(job.model, UntypedLowerings())) return absl::OkStatus();
  return LowerAll(job, UntypedLowerings(), changes);
}

absl::Status LowerWithTypes(Job& job, Notes& changes) {
  if (!AnyToLower(job.model, TypedLowerings())) return absl::OkStatus();
  // The rules need types. What is wrong with the graph is found again later.
  Findings ignored;
  RETURN_IF_ERROR(Propagate(job.model, nullptr, ignored, job.context));
  return LowerAll(job, TypedLowerings(), changes);
}

bool HasLowering(const Node& node) {
  const Model none;
  return FindLowering(none, UntypedLowerings(), node) != nullptr ||
         FindLowering(none, TypedLowerings(), node) != nullptr;
}

}  // namespace loadstone::graph
