#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/passes/passes.h"
#include "core/graph/passes/pattern.h"

namespace loadstone::graph {
namespace {

// The coefficients of a polynomial, lowest degree first.
using Cubic = std::array<double, 4>;

// The deepest spelling of GELU's argument has this many nodes in a row.
constexpr int kMaxCubicDepth = 5;
// ONNX Runtime 1.32 cannot load an export with Swish at a later opset.
constexpr int kLastSwishOpset = 24;

std::optional<Cubic> MultiplyCubics(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t k = 0; k < b.size(); ++k) {
      if (a[i] == 0 || b[k] == 0) continue;
      if (i + k >= product.size()) return std::nullopt;
      product[i + k] += a[i] * b[k];
    }
  }
  return product;
}

// Reads `id` as a polynomial in `x`, and takes its nodes in. Its constants must
// be positive and near 1, so that the order of the steps changes only rounding.
std::optional<Cubic> TakeCubic(Pattern& pattern, ValueId id, ValueId x,
                               int depth = kMaxCubicDepth) {
  if (id == x) return Cubic{0, 1};
  if (const std::optional<double> number = pattern.Scalar(id, x)) {
    if (*number > 0.01 && *number < 4) return Cubic{*number};
    return std::nullopt;
  }
  const Node* node = nullptr;
  for (const absl::string_view op : {"Add", "Div", "Mul", "Pow"}) {
    if (node == nullptr) node = pattern.TakeProducer(id, op);
  }
  if (node == nullptr || depth == 0) return std::nullopt;
  std::optional<Cubic> a = TakeCubic(pattern, node->inputs[0], x, depth - 1);
  if (!a) return std::nullopt;
  const auto b = TakeCubic(pattern, node->inputs[1], x, depth - 1);
  if (!b) return std::nullopt;
  if (node->op() == "Mul") return MultiplyCubics(*a, *b);
  if (node->op() == "Add") {
    for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
    return a;
  }
  const double number = (*b)[0];
  if (*b != Cubic{number}) return std::nullopt;
  if (node->op() == "Div") return MultiplyCubics(*a, {1 / number});
  const std::optional<Cubic> square = MultiplyCubics(*a, *a);
  if (!square || number == 2) return square;
  return number == 3 ? MultiplyCubics(*square, *a) : std::nullopt;
}

// How far rounding to `dtype` moves the product of two constants. Nothing for a
// type that is left alone: few runtimes have these operators in F64.
std::optional<double> ConstantTolerance(DataType dtype) {
  if (dtype == DATA_TYPE_F32) return 1e-6;
  if (dtype == DATA_TYPE_F16) return 0x1p-10;
  if (dtype == DATA_TYPE_BF16) return 0x1p-7;
  return std::nullopt;
}

// Whether the anchor's argument is that of GELU of `x`.
bool TakeGeluArgument(Pattern& pattern, ValueId x, double tolerance) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Cubic wanted = pattern.anchor().op() == "Erf"
                           ? Cubic{0, 1 / std::numbers::sqrt2}
                           : Cubic{0, kSlope, 0, kSlope * 0.044715};
  const auto found = TakeCubic(pattern, pattern.anchor().inputs[0], x);
  if (!found) return false;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::fabs((*found)[i] - wanted[i]) > tolerance * wanted[i])
      return false;
  }
  return true;
}

// Takes in the next reader if it halves the result.
bool TakeHalving(Pattern& pattern, ValueId x) {
  if (const Node* quotient = pattern.TakeReader("Div")) {
    return pattern.Scalar(quotient->inputs[1], x) == 2.0;
  }
  return pattern.Scalar(pattern.TakeOperand("Mul"), x) == 0.5;
}

// Takes in the nodes that multiply the result by x/2, and returns x. `halved`
// chooses the reading in which a node before them has halved x.
ValueId TakeHalfOfInput(Pattern& pattern, bool halved) {
  const ValueId gate = pattern.result();
  if (halved) {
    const ValueId half = pattern.TakeOperand("Mul");
    const Node* node = pattern.Producer(half, "Mul");
    if (node == nullptr) node = pattern.Producer(half, "Div");
    if (node == nullptr) return kAbsent;
    const ValueId x =
        node->inputs[pattern.model().FindConstant(node->inputs[0]) ? 1 : 0];
    return TakeCubic(pattern, half, x, 1) == Cubic{0, 0.5} ? x : kAbsent;
  }
  if (Pattern trial = pattern; TakeHalving(trial, gate)) {
    pattern = trial;
    return pattern.TakeOperand("Mul");
  }
  const ValueId x = pattern.TakeOperand("Mul");
  return x != kAbsent && TakeHalving(pattern, x) ? x : kAbsent;
}

// x/2 * (1 + erf(x/sqrt(2))), or its approximation with tanh.
void FuseGelu(Pattern pattern, double tolerance) {
  const ValueId gate = pattern.result();
  if (pattern.Scalar(pattern.TakeOperand("Add"), gate) != 1.0) return;
  for (const bool halved : {false, true}) {
    Pattern trial = pattern;
    const ValueId x = TakeHalfOfInput(trial, halved);
    if (x == kAbsent || !TakeGeluArgument(trial, x, tolerance) ||
        !trial.IsClosed()) {
      continue;
    }
    const std::string form = trial.anchor().op() == "Erf" ? "none" : "tanh";
    trial.Replace("Gelu", {x}).Set("approximate", form);
    return;
  }
}

void FuseActivation(Pattern pattern) {
  const Node& anchor = pattern.anchor();
  const ValueId argument = anchor.input(0);
  const std::optional<double> tolerance =
      ConstantTolerance(pattern.model().TypeOf(argument).dtype);
  if (!tolerance) return;
  if (anchor.op() == "Erf" || anchor.op() == "Tanh") {
    FuseGelu(pattern, *tolerance);
  } else if (anchor.op() == "Sigmoid" && anchor.opset <= kLastSwishOpset &&
             pattern.TakeOperand("Mul") == argument) {
    pattern.Replace("Swish", {argument});
  }
}

}  // namespace

absl::Status FuseActivations(Job& job, Notes& changes) {
  return MatchPatterns(job, changes, FuseActivation);
}

}  // namespace loadstone::graph
