#include <cmath>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/graph/infer/facts/budget.h"
#include "core/graph/infer/facts/elements.h"
#include "core/graph/passes/editing.h"
#include "core/graph/passes/passes.h"
#include "core/graph/passes/pattern.h"

namespace loadstone::graph {
namespace {

// How many axes a ReduceMean averages, if they are the last ones and it keeps
// them; else 0.
int64_t TrailingAxisCount(const Pattern& pattern, const Node& mean) {
  const int64_t rank = pattern.model().TypeOf(mean.input(0)).rank();
  const Constant* given = pattern.model().FindConstant(mean.input(1));
  if (given == nullptr || given->dtype() != DATA_TYPE_I64 ||
      given->tensor().element_count() > rank || mean.Int("keepdims") != 1) {
    return 0;
  }
  const auto axes = ops::Decode(given->tensor(), pattern.context());
  pattern.Abort(axes.status());
  if (!axes.ok()) return 0;
  const int64_t count = std::ssize(*axes);
  for (int64_t back = 1; back <= count; ++back) {
    if (absl::c_none_of(*axes, [&](const ops::Element& axis) {
          return axis.integer.Is(-back) || axis.integer.Is(rank - back);
        })) {
      return 0;
    }
  }
  return count;
}

// The scales and biases that the pass has made, by their source (kAbsent for
// ones), type and shape. Norms share them, or an export would hold a copy each.
using MadeParameters =
    absl::flat_hash_map<std::tuple<ValueId, DataType, Shape>, ValueId>;

// x / sqrt(mean(x^2) + epsilon), perhaps of a centred x, then perhaps scaled
// and shifted. The anchor is the Sqrt.
class NormMatcher {
 public:
  NormMatcher(const Pattern& pattern, MadeParameters& made)
      : pattern_(pattern), model_(pattern.model()), made_(made) {}

  void Fuse() {
    // The operators compute in F32, and their epsilon is an F32.
    const DataType dtype = model_.TypeOf(pattern_.result()).dtype;
    if ((dtype != DATA_TYPE_F32 && !IsHalf(dtype)) || !TakeMeanSquare()) {
      return;
    }
    const ValueId dividend = TakeDivision();
    if (dividend == kAbsent) return;
    const bool centred = TakeCentring(dividend);
    if (!centred && (dividend != x_ || !pattern_.IsClosed())) return;
    if (!FindWidths()) return;
    if (dtype == DATA_TYPE_F32) TakeCasts();
    std::vector<ValueId> inputs = {x_, TakeParameter("Mul")};
    if (inputs[1] == kAbsent) {
      inputs[1] = MakeOnes();
      if (inputs[1] == kAbsent) return;
    } else if (centred) {
      const ValueId bias = TakeParameter("Add");
      if (bias != kAbsent) inputs.push_back(bias);
    }
    Node& norm = pattern_.Replace(
        centred ? "LayerNormalization" : "RMSNormalization", std::move(inputs));
    norm.Set("axis", -axis_count_);
    norm.Set("epsilon", static_cast<float>(epsilon_));
  }

 private:
  bool TakeMeanSquare() {
    const Node* sum = pattern_.TakeProducer(pattern_.anchor().inputs[0], "Add");
    if (sum == nullptr) return false;
    const int side = model_.FindConstant(sum->inputs[0]) ? 1 : 0;
    const Node* mean = pattern_.TakeProducer(sum->inputs[side], "ReduceMean");
    if (mean == nullptr) return false;
    const ValueId square = mean->inputs[0];
    if (const Node* power = pattern_.TakeProducer(square, "Pow")) {
      if (!IsTwo(power->inputs[1], power->inputs[0])) return false;
      x_ = power->inputs[0];
    } else if (const Node* product = pattern_.TakeProducer(square, "Mul")) {
      if (product->inputs[0] != product->inputs[1]) return false;
      x_ = product->inputs[0];
    } else {
      return false;
    }
    axis_count_ = TrailingAxisCount(pattern_, *mean);
    epsilon_ = pattern_.Scalar(sum->inputs[1 - side], x_).value_or(-1);
    return axis_count_ > 0 && epsilon_ >= 0 && std::isfinite(epsilon_);
  }

  // An exponent may be an integer, whatever the type of its `base`.
  bool IsTwo(ValueId exponent, ValueId base) const {
    const Constant* constant = model_.FindConstant(exponent);
    if (constant == nullptr || !ops::IsIntegral(constant->dtype()) ||
        !constant->shape().empty()) {
      return pattern_.Scalar(exponent, base) == 2.0;
    }
    const auto elements = ops::Decode(constant->tensor(), pattern_.context());
    pattern_.Abort(elements.status());
    return elements.ok() && elements->front().integer.Is(2);
  }

  // Returns what is divided by the root, or kAbsent.
  ValueId TakeDivision() {
    const ValueId root = pattern_.result();
    if (const Node* quotient = pattern_.TakeReader("Div")) {
      if (quotient->inputs[1] != root) return kAbsent;
      if (pattern_.Scalar(quotient->inputs[0], x_) != 1.0) {
        return quotient->inputs[0];
      }
    } else if (pattern_.TakeReader("Reciprocal") == nullptr) {
      return kAbsent;
    }
    return pattern_.TakeOperand("Mul");
  }

  // Some models subtract the mean twice: once to square, and once to divide.
  bool TakeCentring(ValueId dividend) {
    Pattern trial = pattern_;
    const Node* first = trial.TakeProducer(x_, "Sub");
    const Node* second = trial.TakeProducer(dividend, "Sub");
    if (!first || !second || first->inputs != second->inputs) return false;
    const Node* mean = trial.TakeProducer(first->inputs[1], "ReduceMean");
    if (mean == nullptr || mean->inputs[0] != first->inputs[0] ||
        TrailingAxisCount(trial, *mean) != axis_count_ || !trial.IsClosed()) {
      return false;
    }
    pattern_ = trial;
    x_ = first->inputs[0];
    return true;
  }

  // They must be numbers, or a scale might broadcast `x_`.
  bool FindWidths() {
    const Type& type = model_.TypeOf(x_);
    if (type.rank() < axis_count_) return false;
    for (const Dim& dim : absl::MakeSpan(*type.dims).last(axis_count_)) {
      if (dim.number() <= 0) return false;
      widths_.push_back(dim.number());
    }
    return true;
  }

  // The operators widen a 16-bit input, and narrow it again before the scale.
  void TakeCasts() {
    const Node* widening = pattern_.Producer(x_, "Cast");
    Pattern trial = pattern_;
    if (widening == nullptr || trial.TakeReader("Cast") == nullptr) return;
    const DataType dtype = model_.TypeOf(widening->inputs[0]).dtype;
    if (IsHalf(dtype) && dtype == model_.TypeOf(trial.result()).dtype) {
      pattern_ = trial;
      x_ = widening->inputs[0];
    }
  }

  // Takes in the next reader if it applies a constant with one number for each
  // normalised element. Returns that in the shape `widths_`, or kAbsent.
  ValueId TakeParameter(absl::string_view op) {
    Pattern trial = pattern_;
    const ValueId id = trial.TakeOperand(op);
    const Constant* constant = model_.FindConstant(id);
    if (constant == nullptr || constant->dtype() != model_.TypeOf(x_).dtype) {
      return kAbsent;
    }
    const int64_t rank = std::ssize(constant->shape());
    if (rank < axis_count_ || rank > model_.TypeOf(x_).rank()) return kAbsent;
    Shape padded(rank - axis_count_, 1);
    padded.insert(padded.end(), widths_.begin(), widths_.end());
    if (constant->shape() != padded) return kAbsent;
    absl::StatusOr<LazyTensor> reshaped = constant->tensor().Reshape(widths_);
    if (!reshaped.ok()) return kAbsent;
    pattern_ = trial;
    return rank == axis_count_ ? id : AddParameter(id, *std::move(reshaped));
  }

  // The operators require a scale. kAbsent if it would be long.
  ValueId MakeOnes() {
    absl::StatusOr<LazyTensor> ones =
        Constant::Float(1).tensor().Cast(model_.TypeOf(x_).dtype);
    if (ones.ok()) ones = ones->Strided(widths_, Shape(widths_.size(), 0), 0);
    if (!ones.ok() || ones->element_count() > ops::kMaxComputedElements) {
      return kAbsent;
    }
    return AddParameter(kAbsent, *std::move(ones));
  }

  ValueId AddParameter(ValueId source, LazyTensor tensor) {
    const auto [entry, added] =
        made_.try_emplace(std::tuple(source, tensor.dtype(), widths_));
    if (!added) return entry->second;
    entry->second = AddLiteral(model_, Constant(std::move(tensor)));
    if (source != kAbsent) {
      Value& value = model_.values[entry->second];
      value.original_name = model_.values[source].original_name;
      value.is_literal = model_.values[source].is_literal;
    }
    return entry->second;
  }

  Pattern pattern_;
  Model& model_;
  MadeParameters& made_;
  // The input of the nodes taken in so far.
  ValueId x_ = kAbsent;
  int64_t axis_count_ = 0;
  double epsilon_ = 0;
  // The extents of the normalised axes.
  Shape widths_;
};

}  // namespace

absl::Status FuseNorms(Job& job, Notes& changes) {
  MadeParameters made;
  return MatchPatterns(job, changes, [&](const Pattern& pattern) {
    if (pattern.anchor().op() == "Sqrt") NormMatcher(pattern, made).Fuse();
  });
}

}  // namespace loadstone::graph
