#ifndef LOADSTONE_CORE_CODEGEN_BURN_EMITTER_H_
#define LOADSTONE_CORE_CODEGEN_BURN_EMITTER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/codegen/burn/program.h"
#include "core/codegen/burn/term.h"
#include "core/codegen/burn/translator.h"
#include "core/graph/ir/ir.h"

namespace loadstone::burn {

// The kinds of element that an input may have.
enum Kinds {
  kFloat = 1,
  kInt = 2,
  kNumber = 3,
  kBool = 4,
  kIntOrBool = 6,
  kAny = 7
};

class Emitter;
using EmitFunction = void (*)(Emitter&);

// What an operator's function uses to read its node and write its Rust.
//
// An attribute or input that the function never asks for, or an output that it
// never gives, refuses the node: nothing is ignored by oversight.
//
// A getter that cannot give what is asked refuses the node too, and returns a
// stand-in of any rank and length. So a function gathers what it needs, then
// passes a REQUIRE or RETURN_IF_REFUSED before it relies on any of it.
//
// From node to node, 16-bit floats stay in F32, as in ONNX Runtime on a CPU.
// Models rely on that: in F16 the square of 256 is infinite, and there is no
// position 3,001. So the getters give such inputs as F32, and an output may be
// given so. A node that reads only weights still sees them as they are.
class Emitter {
 public:
  Emitter(Translator& translator, const graph::Node& node);

  void Run(EmitFunction emit);
  // The first reason stands. An empty one means that the fault is another
  // node's, and has been reported there.
  void Refuse(absl::string_view reason);
  bool failed() const { return reason_.has_value(); }
  const std::string& reason() const { return *reason_; }

  Translator& translator() { return translator_; }
  Target target() const { return translator_.target(); }
  const graph::Node& node() const { return node_; }
  absl::string_view op() const { return node_.op(); }
  // The node's identifier, such as "conv2d1".
  const std::string& name() const { return name_; }

  // Attributes.
  bool Has(absl::string_view name) const { return node_.Has(name); }
  int64_t Int(absl::string_view name, int64_t fallback = 0);
  // Runtimes differ on what is neither 0 nor 1, so that is refused.
  bool Flag(absl::string_view name);
  float Float(absl::string_view name);
  std::string String(absl::string_view name);
  std::vector<int64_t> Ints(absl::string_view name);
  // One that must lie in [least, 2^20]: a size, a stride or the like.
  int64_t Count(absl::string_view name, int64_t least = 1);
  // The entry of `choices` for a string attribute.
  std::string Choose(absl::string_view name,
                     const std::map<std::string, std::string>& choices);
  // Marks an attribute or input as handled without reading it, because it is
  // honoured by other means or makes no difference.
  void Accept(absl::string_view name) { read_attributes_.emplace(name); }

  // An axis of `rank`, counted from the start; and a sorted set of them.
  int Axis(int64_t axis, int rank);
  std::vector<int> Axes(absl::Span<const int64_t> axes, int rank);
  // The same, but in the order given.
  std::vector<int> OrderedAxes(absl::Span<const int64_t> axes, int rank);

  // Inputs. A term may be used any number of times; clones are added later.
  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  bool Has(int input) const { return node_.input(input) != graph::kAbsent; }
  void Accept(int input) { read_inputs_.insert(input); }
  // Its element type in the model, which may be narrower than its term's.
  DataType ModelType(int input);
  // The input as it is, which may be a native Rust value and not a tensor.
  Term Input(int input, Kinds kinds = kAny);
  Term Tensor(int input, Kinds kinds = kAny);
  // One that must have the element type of `like`, and `rank` unless that is
  // -1.
  Term TensorLike(int input, const Term& like, int rank = -1);
  std::optional<Term> OptionalLike(int input, const Term& like, int rank = -1);
  // An input that must be a sequence, and one that may be. The other getters
  // refuse a sequence.
  Term Sequence(int input);
  Term TensorOrSequence(int input);
  // A one-element input as a native number of `dtype`.
  Term Number(int input, DataType dtype);
  // A list of known length, or a scalar, as an array of I64 or F32.
  Term Numbers(int input, DataType dtype);
  // Null unless it is a small constant, or any constant.
  const Elements* Known(int input);
  const LazyTensor* Weights(int input);
  // A list that decides types, and so must be a constant.
  std::vector<int64_t> ConstantInts(int input, absl::string_view role);

  // Any value in scope, such as an output of a body, in the model's own type.
  // It may be a sequence.
  Term Value(graph::ValueId value, absl::string_view description);

  // Binds `term` to a variable named for the node and its `role`, so that it is
  // computed once.
  Term Let(absl::string_view role, const Term& term);
  // The same for the parts of a tuple, of `types`.
  std::vector<Term> Let(absl::Span<const absl::string_view> roles,
                        std::vector<Term> types, std::string code);
  // The members of a layer, each with the constant input that it holds.
  using Members = absl::Span<const std::pair<absl::string_view, int>>;
  // Those of `members` whose input is present, to be held as `dtype`.
  std::vector<Weight> LayerWeights(Members members, DataType dtype);
  // Whether a layer may hold `weight`. If not, or for null, the node needs a
  // function, which reads a weight where it is.
  bool FitsLayer(const LazyTensor* weight);
  // A field that holds a layer; returns its name.
  std::string Layer(std::string type, std::string initializer,
                    std::vector<Weight> weights);
  std::string Layer(std::string type, std::string initializer, Members members,
                    DataType dtype) {
    return Layer(std::move(type), std::move(initializer),
                 LayerWeights(members, dtype));
  }

  // Outputs.
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool Wants(int output) const {
    return node_.output(output) != graph::kAbsent;
  }
  // Does nothing if the node lacks that output.
  void Output(const Term& term, int output = 0);
  // The first outputs at once, of `types`, from a statement that lacks names.
  void Outputs(absl::Span<const Term> types, Statement statement);

 private:
  Term Bind(const std::string& name, const Term& term);
  std::string FreshName(absl::string_view role);
  // Whether every output is known to be empty, and was given so.
  bool EmitEmptyOutputs();
  bool ShouldWidenInputs();
  void Define(int output, const Term& given);
  void RefuseWhatWasOverlooked();

  Translator& translator_;
  const graph::Node& node_;
  std::string name_;
  std::optional<std::string> reason_;
  bool widens_inputs_ = false;
  // Of the first input; a result of another type is annotated.
  std::string usual_type_;
  absl::flat_hash_set<std::string> read_attributes_;
  absl::flat_hash_set<int> read_inputs_;
  absl::flat_hash_set<int> given_outputs_;
  absl::flat_hash_map<std::string, int> role_counts_;
};

// Returns from an operator's function if `emitter` has refused its node.
#define RETURN_IF_REFUSED(emitter) \
  if ((emitter).failed()) return

// The same, first refusing the node unless `condition` holds, which is looked
// at only if nothing was refused yet. The rest are the parts of the reason.
#define REQUIRE(emitter, condition, ...)                  \
  do {                                                    \
    RETURN_IF_REFUSED(emitter);                           \
    if (!(condition)) {                                   \
      return (emitter).Refuse(absl::StrCat(__VA_ARGS__)); \
    }                                                     \
  } while (false)

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_EMITTER_H_
