#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/graph/infer/propagate.h"
#include "core/graph/ir/schema.h"
#include "core/graph/ir/walk.h"
#include "core/graph/passes/passes.h"
#include "core/graph/passes/rewrite.h"
#include "core/graph/passes/upgrade_meanings.h"
#include "core/graph/passes/upgrade_rules.h"

namespace loadstone::graph {
namespace {

bool IsRetired(const Node& node) {
  return RetirementOpset(node) &&
         !(UsesDroppedResizeMode(node) && RoundingForHalfPixel(node));
}

// Why the model must keep its opset; empty if it need not.
std::string Obstacle(const Job& job) {
  const Model& model = job.model;
  if (!model.functions.empty()) return "functions were not inlined";
  if (job.upgrades_past_retired) return "";
  std::string obstacle;
  ForEachNode(model, [&](const Node& node) {
    if (obstacle.empty() && IsRetired(node)) {
      obstacle =
          absl::StrCat("later opsets cannot run ", Describe(model, node));
    }
  });
  return obstacle;
}

// Works in two rounds, because inference understands only current nodes, and
// some nodes can be made current only once their inputs' types are known.
class Upgrader {
 public:
  Upgrader(Job& job, Notes& changes)
      : job_(job),
        model_(job.model),
        changes_(changes),
        uses_(CountUses(model_)) {}

  absl::Status Run() {
    Round(/*typed=*/false);
    if (waiting_.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(ProbeTypes());
    Round(/*typed=*/true);
    return absl::OkStatus();
  }

 private:
  bool IsWaiting(const Node& node) const {
    return waiting_.contains(node.output(0));
  }

  void Round(bool typed) {
    for (const GraphId id : GraphsWithin(model_)) {
      std::vector<Node>& nodes = model_.graph(id).nodes;
      std::vector<Node> source = std::exchange(nodes, {});
      nodes.reserve(source.size());
      for (Node& node : source) {
        Rewrite rewrite(model_, uses_, job_.context, node);
        if (typed ? IsWaiting(node) : node.schema != nullptr) {
          Upgrade(rewrite, typed);
        }
        std::move(rewrite.before.begin(), rewrite.before.end(),
                  std::back_inserter(nodes));
        nodes.push_back(std::move(node));
        std::move(rewrite.after.begin(), rewrite.after.end(),
                  std::back_inserter(nodes));
      }
    }
  }

  void Upgrade(Rewrite& rewrite, bool typed) {
    Node& node = rewrite.node;
    // A hint for an optimiser in the first opsets.
    node.Erase("consumed_inputs");
    if (UsesDroppedResizeMode(node)) {
      if (const auto rounding = RoundingForHalfPixel(node)) {
        node.Set("coordinate_transformation_mode", "half_pixel");
        node.Set("nearest_mode", std::string(*rounding));
      }
    }
    if (node.current) {
      const size_t written = node.attributes.size();
      MakeCurrent(node);
      if (node.attributes.size() == written) return;
      return changes_.AddLazily([&] {
        return absl::StrCat("wrote out the defaults of ",
                            Describe(model_, node));
      });
    }
    if (!node.domain.empty()) return;
    const std::string subject = Describe(model_, node);
    WriteOutOldDefaults(node);
    for (const UpgradeRule& rule : UpgradeRules(node.op_type)) {
      if (node.opset >= rule.opset || (typed && !rule.needs_types)) continue;
      if (rule.needs_types && !typed) {
        waiting_.insert(node.outputs[0]);
        return;
      }
      rule.apply(rewrite);
      if (rewrite.refusal.empty()) continue;
      node.why_kept = rewrite.refusal;
      return job_.findings.warnings.Add(absl::StrCat(
          subject, " stays at opset ", node.opset, ": ", rewrite.refusal));
    }
    MakeCurrent(node);
    changes_.Add(
        absl::StrCat("upgraded ", subject, " from opset ", node.opset));
  }

  // Those of attributes that still exist, since a default may have changed.
  static void WriteOutOldDefaults(Node& node) {
    const Schema* old = std::exchange(node.schema, nullptr);
    const Schema* newest = FindSchema("", node.op_type, kTargetOpset);
    for (const Attribute& attribute : old->defaults) {
      if (newest->FindAttribute(attribute.name) && !node.Has(attribute.name)) {
        node.attributes.push_back(attribute);
      }
    }
    node.schema = old;
  }

  // Infers types on a copy in which each waiting node is replaced by a current
  // one whose outputs have the same types.
  absl::Status ProbeTypes() {
    Model copy = model_;
    ForEachNode(copy, [&](Node& node) {
      if (!IsWaiting(node)) return;
      if (node.op_type != "Pad") {
        if (node.inputs.size() == 2) node.inputs[1] = node.inputs[0];
        node.Set("axis", int64_t{-1});
      }
      MakeCurrent(node);
    });
    Findings ignored;
    RETURN_IF_ERROR(Propagate(copy, nullptr, ignored, job_.context));
    for (size_t id = 0; id < model_.values.size(); ++id) {
      model_.values[id].type = std::move(copy.values[id].type);
    }
    return absl::OkStatus();
  }

  Job& job_;
  Model& model_;
  Notes& changes_;
  const std::vector<int> uses_;
  // The first outputs of the nodes that wait for types.
  absl::flat_hash_set<ValueId> waiting_;
};

}  // namespace

absl::Status UpgradeOpset(Job& job, Notes& changes) {
  if (const std::string why = Obstacle(job); !why.empty()) {
    job.findings.warnings.Add("the opset was not upgraded, because " + why);
    return absl::OkStatus();
  }
  return Upgrader(job, changes).Run();
}

}  // namespace loadstone::graph
