#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/graph/ir/names.h"
#include "core/graph/ir/walk.h"
#include "core/graph/ir/weights.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {
namespace {

constexpr size_t kMaxStemBytes = 48;

// A number always follows, so no identifier is a keyword of any language.
std::string Stem(const Node& node) {
  std::string stem = Kind(node).substr(0, kMaxStemBytes);
  for (char& letter : stem) {
    letter = absl::ascii_isalnum(letter) ? absl::ascii_tolower(letter) : '_';
  }
  return absl::ascii_islower(stem[0]) ? stem : "op_" + stem;
}

// What a layer calls the parameter in slot `i`; empty if it has no name for it.
absl::string_view ParameterName(const Node& node, size_t i) {
  const absl::string_view op = node.op();
  const bool is_norm =
      op == "BatchNormalization" || op == "LayerNormalization" ||
      op == "GroupNormalization" || op == "InstanceNormalization" ||
      op == "RMSNormalization";
  if (!is_norm && op != "Conv" && op != "ConvTranspose" && op != "Linear") {
    return "";
  }
  constexpr absl::string_view kNames[] = {"", "weight", "bias", "running_mean",
                                          "running_var"};
  return i < std::size(kNames) ? kNames[i] : "";
}

class Namer {
 public:
  Namer(Job& job, Notes& changes, bool keep_originals)
      : job_(job),
        model_(job.model),
        changes_(changes),
        keep_originals_(keep_originals) {}

  void Run() {
    for (const GraphId id : GraphsWithin(model_)) {
      Graph& graph = model_.graph(id);
      for (const ValueId input : graph.inputs) Name(input, Next("input"));
      if (id == GraphId::kMain) {
        for (const ValueId input : job_.result.unused_inputs) {
          Name(input, Next("unused_input"));
        }
      }
      for (Node& node : graph.nodes) NameNode(node);
    }
    for (const ValueId id : UsedConstants(model_)) {
      if (model_.values[id].name.empty()) Name(id, Next("constant"));
    }
  }

 private:
  std::string Next(const std::string& stem) {
    return absl::StrCat(stem, ++counts_[stem]);
  }

  // Nodes and values share their names: Burn makes identifiers of both.
  std::string Choose(const std::string& original, const std::string& identifier,
                     UniqueNames& originals) {
    if (keep_originals_) {
      return originals.Claim(original.empty() ? identifier : AsUtf8(original));
    }
    std::string name = names_.Claim(identifier);
    if (!original.empty() && original != name) {
      changes_.AddLazily(
          [&] { return absl::StrCat(Quote(original), " is ", name); });
    }
    return name;
  }

  void Name(ValueId id, const std::string& identifier) {
    Value& value = model_.values[id];
    value.name = Choose(value.original_name, identifier, names_);
  }

  void NameNode(Node& node) {
    const std::string identifier = Next(Stem(node));
    node.name = Choose(node.original_name, identifier, original_node_names_);
    const std::string& prefix = keep_originals_ ? identifier : node.name;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] == kAbsent) continue;
      Name(node.outputs[i], absl::StrCat(prefix, "_out", i + 1));
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      if (!model_.FindConstant(id) || !model_.values[id].name.empty()) continue;
      const absl::string_view parameter = ParameterName(node, i);
      if (!parameter.empty()) Name(id, absl::StrCat(prefix, "_", parameter));
    }
  }

  Job& job_;
  Model& model_;
  Notes& changes_;
  const bool keep_originals_;
  absl::flat_hash_map<std::string, uint64_t> counts_;
  UniqueNames names_;
  UniqueNames original_node_names_;
};

}  // namespace

absl::Status AssignIdentifiers(Job& job, Notes& changes) {
  Namer(job, changes, /*keep_originals=*/false).Run();
  return absl::OkStatus();
}

absl::Status KeepOriginalNames(Job& job, Notes& changes) {
  Namer(job, changes, /*keep_originals=*/true).Run();
  return absl::OkStatus();
}

}  // namespace loadstone::graph
