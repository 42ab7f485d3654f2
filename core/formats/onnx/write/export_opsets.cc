#include "core/formats/onnx/write/export_opsets.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/base/status.h"
#include "core/graph/ir/walk.h"
#include "core/graph/passes/upgrade_rules.h"

namespace loadstone::onnx {
namespace {

using graph::kAbsent;
using graph::kTargetOpset;
using graph::Model;
using graph::Node;
using graph::Schema;

// ONNX Runtime loads none older.
constexpr int kOldestRunnableOpset = 7;
// Where Identity came to take sequences, and optionals.
constexpr int kSequenceIdentityOpset = 14;
constexpr int kOptionalIdentityOpset = 16;

// Opset 27 changed so little that a model can usually declare 26 instead, which
// more runtimes load.
int PreferredOpset(int opset) {
  return opset == kTargetOpset ? kTargetOpset - 1 : opset;
}

bool Admits(const Schema& schema, const Node& node) {
  size_t inputs = node.inputs.size();
  while (inputs > 0 && node.inputs[inputs - 1] == kAbsent) --inputs;
  if (inputs > schema.inputs.max_count() ||
      node.outputs.size() > schema.outputs.max_count()) {
    return false;
  }
  for (size_t i = 0; i < schema.inputs.min_count(); ++i) {
    if (node.input(i) == kAbsent && schema.inputs.IsRequired(i)) return false;
  }
  return absl::c_all_of(
      node.attributes, [&](const graph::Attribute& attribute) {
        return schema.FindAttribute(attribute.name) != nullptr ||
               IsLeftOut(node, attribute, schema);
      });
}

// The first opset from `from` on at which `node` can be written as it is.
int FirstOpset(const Model& model, const Node& node, int from) {
  // The one operator of which opset 27 only widened the types.
  if (node.op() == "Range" && node.opset == kTargetOpset) {
    const DataType dtype = model.TypeOf(node.input(0)).dtype;
    if (dtype == DATA_TYPE_F16 || dtype == DATA_TYPE_BF16 ||
        dtype == DATA_TYPE_UNSPECIFIED) {
      return std::max(from, kTargetOpset);
    }
  }
  int opset = std::max(from, graph::FirstOpsetOfMeaning(node.op_type));
  for (; opset < kTargetOpset; ++opset) {
    const Schema* schema = graph::FindSchema("", node.op_type, opset);
    if (schema != nullptr && Admits(*schema, node)) break;
  }
  return opset;
}

// An output that is not one node's own result is written through an Identity.
int FirstOpsetForAliases(const Model& model) {
  int opset = 1;
  for (const graph::GraphId id : graph::GraphsWithin(model)) {
    for (const graph::ValueId output : model.graph(id).outputs) {
      const graph::Type::Kind kind = model.TypeOf(output).kind;
      if (kind == graph::Type::Kind::kSequence) {
        opset = std::max(opset, kSequenceIdentityOpset);
      } else if (kind == graph::Type::Kind::kOptional) {
        opset = kOptionalIdentityOpset;
      }
    }
  }
  return opset;
}

absl::StatusOr<int> ChooseStandardOpset(const Model& model, int declared) {
  int opset = PreferredOpset(declared);
  std::vector<const Node*> current;
  std::vector<const Node*> outdated;
  std::vector<const Node*> retired;
  graph::ForEachNode(model, [&](const Node& node) {
    if (!node.domain.empty()) return;
    if (graph::RetirementOpset(node)) retired.push_back(&node);
    opset = std::max(opset, PreferredOpset(node.opset));
    // Opset 29 changed that window's coefficients.
    const bool can_move = node.current && node.op() != "HammingWindow";
    if (node.schema) (can_move ? current : outdated).push_back(&node);
  });
  if (outdated.empty() && model.functions.empty()) {
    opset =
        std::max({opset, kOldestRunnableOpset, FirstOpsetForAliases(model)});
  }
  // The bodies of functions are written as they were.
  if (!model.functions.empty()) opset = std::max(opset, declared);
  // A function's nodes may be of a known opset though the model's is not.
  if (opset > graph::NewestOpset("") && !current.empty()) {
    return Error(reason::kExportUnsupported, "the model declares opset ", opset,
                 ", in which the meaning of ", Describe(model, *current[0]),
                 " is not known; use a newer Loadstone, or an older opset");
  }
  for (const Node* node : current) opset = FirstOpset(model, *node, opset);
  for (const Node* node : retired) {
    if (opset < *graph::RetirementOpset(*node)) continue;
    return Error(reason::kExportUnsupported, "other nodes need opset ", opset,
                 ", which cannot run ", Describe(model, *node),
                 "; leave the pass 'lower_operators' off");
  }
  for (const Node* node : outdated) {
    if (graph::KeepsMeaningAt(*node, opset)) continue;
    return Error(reason::kExportUnsupported, Describe(model, *node),
                 " has the meaning of opset ", node->opset,
                 ", but other nodes need opset ", opset,
                 "; switch the pass 'upgrade_opset' ",
                 "off if it is on, and on if it is off");
  }
  return opset;
}

}  // namespace

absl::StatusOr<std::map<std::string, int>> ChooseOpsets(const Model& model) {
  std::map<std::string, int> opsets;
  if (!model.functions.empty()) opsets = model.opsets;
  graph::ForEachNode(model, [&](const Node& node) {
    int& version = opsets[node.domain];
    version = std::max(version, node.opset);
  });
  const auto declared = model.opsets.find("");
  ASSIGN_OR_RETURN(
      opsets[""],
      ChooseStandardOpset(
          model, declared == model.opsets.end() ? 1 : declared->second));
  return opsets;
}

int64_t ChooseIrVersion(const Model& model, int opset) {
  // Each IR version from 4 on, by the first opset that needs it.
  constexpr int kFirstOpsets[] = {1, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28};
  // Version 14 only added what opset 28 needs.
  constexpr int64_t kNewestUnlessNeeded = 13;
  const int64_t needed = 3 + absl::c_count_if(kFirstOpsets, [&](int first) {
                           return first <= opset;
                         });
  return std::clamp(model.ir_version, std::max<int64_t>(needed, 4),
                    std::max(needed, kNewestUnlessNeeded));
}

bool IsLeftOut(const Node& node, const graph::Attribute& attribute,
               const Schema& schema) {
  // Where an operator has several forms, some defaults contradict the one used.
  if (!node.domain.empty()) return node.schema->IsDefault(attribute);
  if (attribute.name == "pads") return node.String("auto_pad") == "VALID";
  if (const graph::AttributeSpec* spec = schema.FindAttribute(attribute.name)) {
    // Runtimes are slow to accept new attributes, even at their defaults.
    return spec->added_later && schema.IsDefault(attribute);
  }
  if (attribute.name == "dilations") {
    return absl::c_all_of(node.Ints("dilations"),
                          [](int64_t step) { return step == 1; });
  }
  return node.schema->IsDefault(attribute);
}

}  // namespace loadstone::onnx
