#include <bit>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/graph/ir/walk.h"
#include "core/graph/passes/editing.h"
#include "core/graph/passes/passes.h"
#include "core/tensor/fill.h"

namespace loadstone::graph {
namespace {

// The longest constant that is compared by its contents.
constexpr int64_t kMaxComparedElements = 128;

bool IsDeterministic(const Node& node) {
  const absl::string_view op = node.op();
  return !op.empty() && !absl::StartsWith(op, "Random") && op != "Bernoulli" &&
         op != "Multinomial" && op != "Dropout" && node.Subgraphs().empty();
}

// Indices, extents and masks are not learned.
bool CouldBeLearned(const Constant& constant) {
  const DataType dtype = constant.dtype();
  return dtype != DATA_TYPE_I64 && dtype != DATA_TYPE_I32 &&
         dtype != DATA_TYPE_BOOL;
}

// Whether `node` is a learned layer. A vector alone does not make it one, since
// the frequencies of a rotary table are stored as weights are.
bool IsLearnedLayer(const Model& model, const Node& node) {
  return absl::EndsWith(node.op(), "Normalization") ||
         absl::c_any_of(node.inputs, [&](ValueId id) {
           const Constant* constant = model.FindConstant(id);
           return constant && CouldBeLearned(*constant) &&
                  absl::c_count_if(constant->shape(), [](int64_t extent) {
                    return extent > 1;
                  }) > 1;
         });
}

// "/model/norm/" of "/model/norm/Mul".
absl::string_view ScopeOfName(absl::string_view name) {
  return name.substr(0, name.rfind('/') + 1);
}

// A view into `text`.
absl::string_view CommonPrefix(absl::string_view text,
                               absl::string_view other) {
  return text.substr(0, absl::c_mismatch(text, other).first - text.begin());
}

// Moves `name` out to the innermost scope that also holds `other`.
void WidenScope(std::string& name, absl::string_view other) {
  const absl::string_view scope = ScopeOfName(name);
  const size_t kept = ScopeOfName(CommonPrefix(scope, other)).size();
  name.erase(kept, scope.size() - kept);
}

// Appends a part that cannot run into the next.
void AppendKeyPart(std::string& key, absl::string_view part) {
  absl::StrAppend(&key, part.size(), ":", part);
}

class NodeMerger {
 public:
  NodeMerger(Job& job, Notes& changes)
      : job_(job),
        model_(job.model),
        changes_(changes),
        past_layer_(model_.values.size()) {}

  absl::Status Merge() {
    Replacements replacements;
    absl::flat_hash_map<std::string, Node*> firsts;
    for (Node& node : model_.main().nodes) {
      RETURN_IF_ERROR(job_.context.Check());
      replacements.Apply(node.inputs);
      const bool past_layer = Trace(node);
      ASSIGN_OR_RETURN(std::string key, KeyOf(node, past_layer));
      if (key.empty()) continue;
      const auto [entry, added] = firsts.try_emplace(std::move(key), &node);
      if (added) continue;
      Node& first = *entry->second;
      changes_.AddLazily([&] {
        return absl::StrCat(Describe(model_, node), " is ",
                            Describe(model_, first));
      });
      WidenScope(first.original_name, node.original_name);
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (node.outputs[i] == kAbsent) continue;
        replacements.Add(node.outputs[i], first.outputs[i]);
      }
    }
    replacements.ApplyEverywhere(model_);
    return absl::OkStatus();
  }

  // Exporters compute a shared value where it is first needed, which is in the
  // middle of the first layer. This moves it before all layers.
  absl::Status Hoist() {
    std::vector<Node>& nodes = model_.main().nodes;
    RETURN_IF_ERROR(ExpectMemory(nodes.size() * sizeof(Node), job_.context));
    const std::vector<int> uses = CountUses(model_);
    std::vector<bool> early(model_.values.size());
    const auto is_early = [&](const Node& node) {
      return absl::c_any_of(node.outputs, [&](ValueId id) {
        return id != kAbsent && !past_layer_[id] && (early[id] || uses[id] > 1);
      });
    };
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      if (!is_early(*node)) continue;
      for (const ValueId id : node->inputs) {
        if (id != kAbsent) early[id] = true;
      }
    }
    absl::c_stable_partition(nodes, is_early);
    return LeaveReadersScope(absl::c_partition_point(nodes, is_early) -
                             nodes.begin());
  }

 private:
  // One of the first `count` nodes that is read in its own scope, and outside
  // it too, belongs to the scope that holds all of its readers.
  absl::Status LeaveReadersScope(int64_t count) {
    std::vector<Node>& nodes = model_.main().nodes;
    absl::flat_hash_map<ValueId, int64_t> places;
    for (int64_t i = 0; i < count; ++i) {
      for (const ValueId id : nodes[i].outputs) {
        if (id != kAbsent) places[id] = i;
      }
    }
    // For each of those, a prefix of its name that all its readers' names have.
    std::vector<absl::string_view> shared(count);
    for (int64_t i = 0; i < count; ++i) {
      shared[i] = ScopeOfName(nodes[i].original_name);
    }
    const std::vector<absl::string_view> scopes = shared;
    std::vector<bool> read_inside(count);
    for (int64_t i = std::ssize(nodes) - 1; i >= 0; --i) {
      const absl::string_view was = nodes[i].original_name;
      const absl::string_view now =
          i < count && read_inside[i] ? shared[i] : was;
      for (const ValueId id : nodes[i].inputs) {
        const auto found = places.find(id);
        if (found == places.end()) continue;
        // One node may have millions of inputs, and each compares two names.
        RETURN_IF_ERROR(job_.context.Check());
        const int64_t source = found->second;
        if (absl::StartsWith(was, scopes[source])) read_inside[source] = true;
        shared[source] = CommonPrefix(shared[source], now);
      }
      if (i < count && read_inside[i]) WidenScope(nodes[i].original_name, now);
    }
    return absl::OkStatus();
  }

  // Notes and returns whether the node is or follows a learned layer, or a node
  // that cannot be merged or moved.
  bool Trace(const Node& node) {
    const bool past_layer = !IsDeterministic(node) ||
                            IsLearnedLayer(model_, node) ||
                            absl::c_any_of(node.inputs, [&](ValueId id) {
                              return id != kAbsent && past_layer_[id];
                            });
    for (const ValueId id : node.outputs) {
      if (id != kAbsent) past_layer_[id] = past_layer;
    }
    return past_layer;
  }

  // Empty for a constant that is too long to compare.
  absl::StatusOr<std::string> ContentsKey(const Constant& constant) const {
    if (constant.is_strings() ||
        constant.tensor().element_count() > kMaxComparedElements) {
      return "";
    }
    ASSIGN_OR_RETURN(const std::string bytes,
                     FillString(constant.tensor(), job_.context));
    return absl::StrCat(constant.dtype(), "[",
                        absl::StrJoin(constant.shape(), ","), "]", bytes);
  }

  // The first value that is known to equal `id`. Nothing for weights.
  absl::StatusOr<std::optional<ValueId>> Representative(ValueId id) {
    const Constant* constant = model_.FindConstant(id);
    if (constant == nullptr || constant->is_strings()) return id;
    const int64_t count = constant->tensor().element_count();
    if (CouldBeLearned(*constant) &&
        (!model_.values[id].is_literal || count > kMaxComparedElements)) {
      return count > 1 ? std::nullopt : std::optional(id);
    }
    const auto [known, added] = representatives_.try_emplace(id, id);
    if (added) {
      ASSIGN_OR_RETURN(std::string key, ContentsKey(*constant));
      if (key.empty()) return id;
      known->second =
          by_contents_.try_emplace(std::move(key), id).first->second;
    }
    return known->second;
  }

  // Empty for a kind of attribute that is not compared.
  absl::StatusOr<std::string> AttributeKey(const Attribute::Data& data) const {
    if (const auto* number = std::get_if<int64_t>(&data)) {
      return absl::StrCat("i", *number);
    }
    if (const auto* real = std::get_if<float>(&data)) {
      return absl::StrCat("f", std::bit_cast<uint32_t>(*real));
    }
    if (const auto* text = std::get_if<std::string>(&data)) return "s" + *text;
    if (const auto* numbers = std::get_if<std::vector<int64_t>>(&data)) {
      return "l" + absl::StrJoin(*numbers, ",");
    }
    if (const auto* constant = std::get_if<Constant>(&data)) {
      return ContentsKey(*constant);
    }
    return "";
  }

  // Equal for the nodes to merge, and empty for one that must stay.
  absl::StatusOr<std::string> KeyOf(const Node& node, bool past_layer) {
    if (!IsDeterministic(node) || node.op() == "Constant") return "";
    std::string key = absl::StrCat(node.op(), " ", node.effective_opset(), " ");
    if (past_layer) {
      // Layers must not come to share what depends on weights. Where no scope
      // tells them apart, only their extents are merged.
      const absl::string_view scope = ScopeOfName(node.original_name);
      const Type& type = model_.TypeOf(node.output(0));
      const bool is_extents =
          type.dtype == DATA_TYPE_I64 && type.rank() <= 1 && type.StaticShape();
      if (scope.empty() && !is_extents) return "";
      AppendKeyPart(key, scope);
    }
    for (const ValueId id : node.outputs) key += id == kAbsent ? '-' : '+';
    for (const ValueId id : node.inputs) {
      ASSIGN_OR_RETURN(const std::optional<ValueId> same, Representative(id));
      if (!same) return "";
      absl::StrAppend(&key, "(", *same, ")");
    }
    std::vector<std::pair<absl::string_view, std::string>> attributes;
    for (const Attribute& attribute : node.attributes) {
      ASSIGN_OR_RETURN(std::string data, AttributeKey(attribute.data));
      if (data.empty()) return "";
      attributes.emplace_back(attribute.name, std::move(data));
    }
    absl::c_sort(attributes);
    for (const auto& [name, data] : attributes) {
      AppendKeyPart(key, name);
      AppendKeyPart(key, data);
    }
    return key;
  }

  Job& job_;
  Model& model_;
  Notes& changes_;
  // What Trace() found of each value's node.
  std::vector<bool> past_layer_;
  absl::flat_hash_map<ValueId, ValueId> representatives_;
  absl::flat_hash_map<std::string, ValueId> by_contents_;
};

}  // namespace

absl::Status MergeEqualNodes(Job& job, Notes& changes) {
  Notes unreported;
  RETURN_IF_ERROR(RemoveDeadNodes(job, unreported));
  NodeMerger merger(job, changes);
  RETURN_IF_ERROR(merger.Merge());
  RETURN_IF_ERROR(RemoveDeadNodes(job, unreported));
  return merger.Hoist();
}

}  // namespace loadstone::graph
