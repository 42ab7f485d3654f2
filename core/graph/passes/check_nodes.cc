#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/graph/ir/schema.h"
#include "core/graph/ir/walk.h"
#include "core/graph/passes/passes.h"
#include "core/graph/passes/upgrade_rules.h"

namespace loadstone::graph {
namespace {

class NodeChecker {
 public:
  NodeChecker(Job& job, Node& node) : job_(job), node_(node) {}

  void Run() {
    if (node_.op_type.empty()) Report("names no operator");
    CheckAttributeNames();
    node_.schema = FindSchema(node_.domain, node_.op_type, node_.opset);
    if (node_.schema == nullptr) return;
    CheckAttributes(*node_.schema);
    CheckInputs(node_.schema->inputs);
    CheckOutputs(node_.schema->outputs);
    node_.current = !IsOutdated(node_);
    if (node_.op_type == "Gradient") {
      job_.findings.warnings.Add(absl::StrCat(
          Describe(job_.model, node_),
          " names values in its attributes, which the passes do not follow; "
          "switch them all off to keep those values and their names"));
    }
  }

 private:
  template <typename... Parts>
  void Report(const Parts&... parts) {
    job_.findings.errors.Add(
        absl::StrCat(Describe(job_.model, node_), " ", parts...));
  }

  void CheckAttributeNames() {
    absl::flat_hash_set<absl::string_view> seen;
    for (const Attribute& attribute : node_.attributes) {
      if (node_.attributes.size() > 1 && !seen.insert(attribute.name).second) {
        Report("has the attribute ", Quote(attribute.name), " twice");
      }
      if (std::holds_alternative<Attribute::Reference>(attribute.data)) {
        Report("has an attribute, ", Quote(attribute.name),
               ", that refers to a function it is not in");
      }
    }
  }

  void CheckAttributes(const Schema& schema) {
    // ONNX reserves these names for tools' own notes.
    std::erase_if(node_.attributes, [](const Attribute& attribute) {
      return absl::StartsWith(attribute.name, "__");
    });
    for (const Attribute& attribute : node_.attributes) {
      const AttributeSpec* spec = schema.FindAttribute(attribute.name);
      if (spec == nullptr) {
        Report("has the attribute ", Quote(attribute.name),
               ", which its operator does not take at opset ", node_.opset);
      } else if (spec->kind != attribute.data.index()) {
        Report("has ", AttributeKindName(attribute.data.index()), " as ",
               Quote(attribute.name), ", which must be ",
               AttributeKindName(spec->kind));
      }
    }
    for (const AttributeSpec& spec : schema.attributes) {
      if (spec.required && !node_.Has(spec.name)) {
        Report("lacks the required attribute ", Quote(spec.name));
      }
    }
    if (node_.domain.empty() && node_.op_type == "Constant" &&
        node_.attributes.size() != 1) {
      Report("must have exactly one value");
    }
  }

  bool CheckCount(std::vector<ValueId>& ids, const Slots& slots,
                  absl::string_view noun) {
    while (ids.size() > slots.max_count() && ids.back() == kAbsent) {
      ids.pop_back();
    }
    if (ids.size() < slots.min_count()) {
      Report("has ", ids.size(), " ", noun, ", but needs ", slots.min_count());
    } else if (ids.size() > slots.max_count()) {
      Report("has ", ids.size(), " ", noun, ", but takes at most ",
             slots.max_count());
    } else {
      return true;
    }
    return false;
  }

  void CheckInputs(const Slots& slots) {
    if (!CheckCount(node_.inputs, slots, "inputs")) return;
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      if (node_.inputs[i] == kAbsent && slots.IsRequired(i)) {
        return Report("leaves out input ", i, ", which is required");
      }
    }
  }

  // An output that is required but has no name is one that nothing reads.
  void CheckOutputs(const Slots& slots) {
    if (!CheckCount(node_.outputs, slots, "outputs")) return;
    for (size_t i = 0; i < node_.outputs.size(); ++i) {
      if (node_.outputs[i] == kAbsent && slots.IsRequired(i)) {
        node_.outputs[i] = job_.model.AddValue();
      }
    }
  }

  Job& job_;
  Node& node_;
};

}  // namespace

absl::Status CheckNodes(Job& job, Notes&) {
  std::optional<int> unknown_opset;
  ForEachNode(job.model, [&](Node& node) {
    if (node.domain.empty() && (node.opset < 1 || node.opset > kNewestOpset)) {
      unknown_opset = node.opset;
    }
    NodeChecker(job, node).Run();
  });
  if (!unknown_opset) return absl::OkStatus();
  const std::string problem =
      absl::StrCat("it uses opset ", *unknown_opset, ", and only opsets 1 to ",
                   kNewestOpset, " are known");
  if (*unknown_opset < 1) {
    job.findings.errors.Add(problem);
    return absl::OkStatus();
  }
  // The model may well be sound, so what else was found says nothing.
  Findings too_new;
  too_new.errors.Add(problem);
  return too_new.ToStatus(absl::StrCat(
      "Use a newer Loadstone, or save the model with opset ", kNewestOpset,
      " or older; its stored weights can be read as it is"));
}

}  // namespace loadstone::graph
