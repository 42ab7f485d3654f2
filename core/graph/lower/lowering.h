#ifndef LOADSTONE_CORE_GRAPH_LOWER_LOWERING_H_
#define LOADSTONE_CORE_GRAPH_LOWER_LOWERING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/graph/ir/ir.h"

namespace loadstone::graph::lower {

using Values = std::vector<ValueId>;
using Attributes = std::vector<Attribute>;
using Integers = std::vector<int64_t>;

// The constants that the rules have made for a model. Nodes that share a weight
// share what is made of it, or an export would hold a copy for each.
struct MadeConstants {
  // By their bits.
  absl::flat_hash_map<uint32_t, Constant> floats;
  // By their source, each with its layout.
  absl::flat_hash_map<LazyTensor, std::vector<std::pair<Integers, ValueId>>>
      derived;
};

// What a rule uses to read one node and to write it as standard operators.
//
// An attribute or input that the rule never asks for, or a used output that it
// never gives, refuses the node, so a variant that is not understood stays as
// it is. No schema has checked the node: a getter that cannot give what is
// asked refuses it too, and returns a stand-in with which the rule may go on.
class Lowering {
 public:
  // `uses` is CountUses(model).
  Lowering(Model& model, const std::vector<int>& uses, MadeConstants& constants,
           const Node& node)
      : model_(model), uses_(uses), constants_(constants), node_(node) {}

  // The nodes that replace this one, in an order that can run; nothing if it is
  // refused. Call it once, after the rule.
  std::optional<std::vector<Node>> Finish();

  // The first reason stands.
  template <typename... Parts>
  void Refuse(const Parts&... parts) {
    if (!refused()) reason_ = absl::StrCat(parts...);
  }
  bool refused() const { return !reason_.empty(); }
  const std::string& reason() const { return reason_; }

  // Attributes. One without a `fallback` is required.
  int64_t Int(absl::string_view name, int64_t fallback);
  bool Flag(absl::string_view name, bool fallback = false);
  // One that must lie in [1, 2^31).
  int64_t Count(absl::string_view name);
  float Float(absl::string_view name, std::optional<float> fallback = {});
  std::string String(absl::string_view name, absl::string_view fallback = "");
  Integers Ints(absl::string_view name);
  std::vector<float> Floats(absl::string_view name);
  // Refuses any other value than `usual`.
  void Expect(absl::string_view name, int64_t usual);
  // Marks one that makes no difference as handled.
  void Accept(absl::string_view name) { read_attributes_.emplace(name); }
  // Those of `names` that the node has, for an operator that takes the same.
  Attributes Forward(absl::Span<const absl::string_view> names);

  // Inputs.
  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  bool Has(int input) const { return node_.input(input) != kAbsent; }
  ValueId Input(int input);
  // May be kAbsent.
  ValueId Optional(int input);
  // Negative unless it is known before the model runs.
  int64_t KnownExtent(int input, int axis);
  // These refuse the node unless they are known before the model runs.
  DataType ElementType(int input);
  int Rank(int input);
  int64_t FixedExtent(int input, int axis);
  const LazyTensor* Weights(int input);

  // Adds a standard node, and returns its output or its `count` outputs.
  ValueId Op(absl::string_view op_type, Values inputs,
             Attributes attributes = {});
  Values Op(int count, absl::string_view op_type, Values inputs,
            Attributes attributes = {});
  // Constants: of I64, or of a given type.
  ValueId List(const Integers& values);
  ValueId Scalar(int64_t value);
  ValueId Scalar(float value, DataType dtype);
  ValueId Add(Constant constant);
  // What `make` gives for the initializer `input`, under its name. `layout` has
  // all else that `make` depends on. One initializer may have only a few.
  ValueId Derive(
      int input, Integers layout,
      absl::FunctionRef<absl::StatusOr<LazyTensor>(const LazyTensor&)> make);

  // Common nodes.
  ValueId Cast(ValueId x, DataType from, DataType to);
  ValueId Reshape(ValueId x, const Integers& shape);
  ValueId Unsqueeze(ValueId x, const Integers& axes);
  ValueId Transpose(ValueId x, Integers axes);
  // `x` plus that input, if the node has it.
  ValueId AddOptional(ValueId x, int input);
  // `start` and `end` are lists of one element.
  ValueId Slice(ValueId x, int64_t axis, ValueId start, ValueId end);
  // An extent at run time, as a list of one element. `axis` is not negative.
  ValueId Extent(ValueId x, int64_t axis);
  // 0, 1 and so on, below the only element of the list `count`.
  ValueId Places(ValueId count);

  // Outputs. One that nothing reads is not wanted, and need not be given.
  bool Wants(int output) const;
  void Output(ValueId value, int output = 0);

 private:
  template <typename T>
  const T* Find(absl::string_view name);
  void RefuseWhatWasOverlooked();
  void CheckSignature(const Node& made);
  void Collect(ValueId value, std::vector<Node>& ordered);

  Model& model_;
  const std::vector<int>& uses_;
  MadeConstants& constants_;
  const Node& node_;
  std::string reason_;
  std::vector<Node> made_;
  // The place in `made_` of each new value's node, until that is collected.
  absl::flat_hash_map<ValueId, size_t> producers_;
  absl::flat_hash_map<int, ValueId> outputs_;
  absl::flat_hash_set<std::string> read_attributes_;
  absl::flat_hash_set<int> read_inputs_;
};

}  // namespace loadstone::graph::lower

#endif  // LOADSTONE_CORE_GRAPH_LOWER_LOWERING_H_
