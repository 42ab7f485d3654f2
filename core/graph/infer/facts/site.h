#ifndef LOADSTONE_CORE_GRAPH_INFER_FACTS_SITE_H_
#define LOADSTONE_CORE_GRAPH_INFER_FACTS_SITE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/graph/infer/facts/budget.h"
#include "core/graph/infer/facts/fact.h"
#include "core/graph/ir/ir.h"

namespace loadstone::graph::ops {

// What a rule needs of the sweep that calls it.
class Sweep {
 public:
  virtual ~Sweep() = default;

  virtual const Model& model() const = 0;
  virtual const Context& context() const = 0;
  virtual Budget& budget() = 0;
  virtual Fact& FactOf(ValueId id) = 0;
  // Ends the sweep with `status` once the rule returns.
  virtual void Abort(absl::Status status) = 0;

  // Infers `body` and records its values' types in the model. Returns the facts
  // of its outputs. `inputs` must be true of every run of the body. Call it at
  // most once for each body of a node.
  virtual std::vector<Fact> InferBody(GraphId body,
                                      const std::vector<Fact>& inputs) = 0;
  // Like InferBody(), but for a guess at the inputs, so it leaves the model as
  // it is. Returns nothing once the budget for such trials is spent.
  virtual std::optional<std::vector<Fact>> TryBody(
      GraphId body, const std::vector<Fact>& inputs) = 0;
};

// One node as its operator's rule sees it. Every accessor is safe on a
// malformed node, so a rule may go on after a failure; its results are then
// dropped. Each output starts as a tensor of unknown rank with the element type
// of input 0.
class Site {
 public:
  Site(const Node& node, Sweep& sweep);

  const Node& node() const { return node_; }
  Sweep& sweep() const { return sweep_; }

  size_t input_count() const { return node_.inputs.size(); }
  bool Has(size_t i) const { return node_.input(i) != kAbsent; }
  // Nothing is known of an absent input.
  const Fact& input(size_t i) const;
  DataType dtype(size_t i) const { return input(i).dtype; }
  // Null if the rank is unknown.
  const Extents* dims(size_t i) const;
  // Exactly `rank` extents; fails if the input has another rank.
  Extents Ranked(size_t i, size_t rank);
  // Like dims(), but fails and gives null if the rank is below `rank`.
  const Extents* AtLeast(size_t i, size_t rank);
  // The type that inputs `first` to `last` must share.
  DataType SharedType(size_t first, size_t last);

  // An input's elements, or null if they are too many or not computable. Those
  // of a short input that is given at run time are there, but unknown.
  ElementsPtr Contents(size_t i);
  // The same for an input that must hold integers.
  std::optional<std::vector<Expr>> Integers(size_t i);
  // These give nothing unless every element is a number.
  std::optional<std::vector<int64_t>> Numbers(size_t i);
  std::optional<std::vector<double>> Reals(size_t i);
  // An input that must be one integer.
  Expr Integer(size_t i);

  // `axis` counted from the front; fails if it is out of range.
  std::optional<size_t> Axis(int64_t axis, size_t rank);
  // Also fails if an axis repeats.
  std::optional<std::vector<size_t>> Axes(absl::Span<const int64_t> axes,
                                          size_t rank);
  // The element type that an attribute names; `fallback` if it is absent or 0.
  DataType TypeAttribute(absl::string_view name, DataType fallback);
  // An attribute that must be 0 or 1: runtimes read other numbers differently.
  bool Flag(absl::string_view name, bool fallback = false);
  // An attribute that must be positive. Fails and gives 1 if it is not.
  int64_t Positive(absl::string_view name, int64_t fallback = 0);

  // Returns the better known of two extents that must be equal, and fails if
  // they cannot be. `what` is a plural noun for the message.
  Expr Agree(const Expr& a, const Expr& b, absl::string_view what);
  Extents Broadcast(const Extents& a, const Extents& b);
  // The broadcast shape of the inputs up to `last`; nothing if a rank is
  // unknown.
  std::optional<Extents> BroadcastInputs(size_t last);
  // `whole` / `parts`, which must leave no remainder. `what` names `whole`.
  Expr Share(const Expr& whole, const Expr& parts, absl::string_view what);

  // Whether the rule has asked for contents that depend on the model's data.
  // If so, the extents that it leaves unknown are taken to depend on them too.
  bool reads_data() const { return reads_data_; }
  // Says the same of an operator such as NonZero, whose rule asks for none.
  void SizeByData() { reads_data_ = true; }

  size_t output_count() const { return outputs_.size(); }
  // Writes to an output that the node lacks are dropped.
  Fact& output(size_t i = 0) {
    return i < outputs_.size() ? outputs_[i] : spare_;
  }
  std::vector<Fact> TakeOutputs() { return std::move(outputs_); }

  // Says why the node cannot run. The first failure is kept.
  template <typename... Parts>
  void Fail(const Parts&... parts) {
    if (failure_.empty()) failure_ = absl::StrCat(parts...);
  }
  bool failed() const { return !failure_.empty(); }
  const std::string& failure() const { return failure_; }

 private:
  const Node& node_;
  Sweep& sweep_;
  std::vector<Fact> outputs_;
  Fact spare_;
  std::string failure_;
  bool reads_data_ = false;
};

// 0, 1, ..., rank - 1.
std::vector<int64_t> AllAxes(size_t rank);

}  // namespace loadstone::graph::ops

#endif  // LOADSTONE_CORE_GRAPH_INFER_FACTS_SITE_H_
