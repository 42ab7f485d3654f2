#ifndef LOADSTONE_CORE_CODEGEN_BURN_TRANSLATOR_H_
#define LOADSTONE_CORE_CODEGEN_BURN_TRANSLATOR_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/codegen/burn/custom_calls.h"
#include "core/codegen/burn/generator.h"
#include "core/codegen/burn/held_weights.h"
#include "core/codegen/burn/program.h"
#include "core/codegen/burn/term.h"
#include "core/graph/ir/ir.h"

namespace loadstone::burn {

// Twice the greatest rank, for pads.
inline constexpr int64_t kMaxSmallElements = 128;

// The elements of a small constant: `floats` for float types, else `ints`.
struct Elements {
  std::vector<int64_t> ints;
  std::vector<double> floats;
};

// Turns the nodes of a model into a Program, and notes those that it cannot.
// After a refusal it goes on, to find the others; the program is then void.
class Translator {
 public:
  // `model` and `context` must outlive this.
  Translator(const graph::Model& model, const CrateOptions& options,
             const Context& context);

  const graph::Model& model() const { return model_; }
  Target target() const { return target_; }
  // Null for Burn 0.21, whose crates hold each constant as the model has it.
  HeldWeights* held_weights() {
    return held_weights_ ? &*held_weights_ : nullptr;
  }
  Program& program() { return program_; }
  const std::vector<Refusal>& refusals() const { return refusals_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  // Not OK once a constant could not be read or the caller has left.
  const absl::Status& status() const { return status_; }

  // Whether the work should go on, with a step that takes `bytes` of memory.
  bool MayContinue(uint64_t bytes = 0);

  // Appends the statements for the nodes of `graph`, whose inputs are defined.
  void Translate(graph::GraphId graph);
  void Refuse(Refusal refusal);
  // Whether `value` lacks a term because of a fault that has been reported.
  bool WasRefused(graph::ValueId value) const;
  // A warning that is given twice is kept once.
  void Warn(absl::string_view warning);

  // Statements go to the block that was opened last.
  void OpenBlock(bool repeats);
  Block CloseBlock(std::string ending);
  void Append(Statement statement);
  // For a variable whose tensors come from the user. Checks the extents that
  // its term fixes, since folding has relied on them, and casts it to its type,
  // so that a backend's default type will do. The result is bound to `name`.
  Term Admit(const Term& variable, const std::string& name);

  // `preferred` if that is `stem` and a number, and free; else a free such
  // name.
  std::string ClaimName(absl::string_view stem,
                        absl::string_view preferred = "");
  // A new variable of `type`, as a term.
  Term Declare(const std::string& name, const Term& type);
  // Returns the name to use: that of an earlier field that is just the same,
  // if there is one.
  std::string AddField(Field field);

  // From here on `value` is `term`, with the extents that the IR knows.
  void Define(graph::ValueId value, Term term);
  // Nothing if Rust has no type for it, or its node was refused.
  std::optional<Term> TermOf(graph::ValueId value);
  // The node that gives `value`, if an emitter has written it; and the same if
  // it is an `op`.
  const graph::Node* ProducerOf(graph::ValueId value) const;
  const graph::Node* ProducerOf(graph::ValueId value,
                                absl::string_view op) const;
  int UseCount(graph::ValueId value) const { return use_counts_[value]; }
  // The type that the IR gives `value`, if Rust has it.
  std::optional<Term> InferredType(graph::ValueId value) const;
  // A term for `tensor`, which is `constant` or was made from it.
  Term WeightTerm(graph::ValueId constant, const LazyTensor& tensor);
  // The same from a field of its own, which holds it as `dtype` once loaded.
  Term AddTensorField(graph::ValueId constant, const LazyTensor& tensor,
                      DataType dtype);
  // Null unless `value` is a constant, and not one of strings.
  const LazyTensor* TensorOf(graph::ValueId value) const;
  // Null unless `value` is a constant of a Burn type and of few elements.
  const Elements* ElementsOf(graph::ValueId value);
  // Nothing unless `tensor` is of a Burn type and has at most `most` elements.
  std::optional<Elements> Read(const LazyTensor& tensor,
                               int64_t most = kMaxSmallElements);

 private:
  // About the most memory that it takes to translate `node`, but for bodies.
  uint64_t BytesToTranslate(const graph::Node& node) const;
  void Translate(const graph::Node& node);
  // For a node that no emitter could write. Returns whether a function of the
  // user's stands for it.
  bool SupplyOrRefuse(const graph::Node& node, const std::string& reason);
  bool FollowsRefusal(const graph::Node& node) const;
  // Lets the nodes that read `values` be checked though nothing writes them.
  void Assume(absl::Span<const graph::ValueId> values);
  std::optional<Term> ConstantTerm(graph::ValueId value);

  const graph::Model& model_;
  const Context& context_;
  // By value.
  const std::vector<int> use_counts_;
  Program program_;
  const Target target_;
  const bool custom_operators_;
  CustomCalls custom_calls_;
  std::optional<HeldWeights> held_weights_;
  std::vector<Refusal> refusals_;
  // The Node::lowered_from of each refused node that has one.
  absl::flat_hash_set<const std::string*> refused_sources_;
  std::vector<std::string> warnings_;
  absl::Status status_;
  std::vector<Block> open_blocks_;
  int loop_depth_ = 0;
  // The innermost node that is being translated.
  const graph::Node* current_node_ = nullptr;
  absl::flat_hash_map<graph::ValueId, Term> terms_;
  absl::flat_hash_map<graph::ValueId, const graph::Node*> producers_;
  std::map<graph::ValueId, std::optional<Elements>> elements_;
  absl::flat_hash_set<graph::GraphId> translated_;
  absl::flat_hash_set<std::string> claimed_names_;
  absl::flat_hash_map<std::string, int> name_counters_;
  // By initializer and types, and by weights.
  absl::flat_hash_map<std::pair<std::string, std::vector<LazyTensor>>, size_t>
      equal_fields_;
};

// Why Rust has no type for a value of `type`, such as "has an unknown rank";
// empty if it has.
std::string WhyUntyped(const graph::Type& type);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_TRANSLATOR_H_
