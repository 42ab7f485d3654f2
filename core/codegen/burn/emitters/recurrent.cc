#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/text.h"
#include "core/codegen/burn/emitters/operators.h"
#include "core/codegen/burn/emitters/unary.h"

namespace loadstone::burn {

namespace {

// Rust functions for the node's activations, or for `usual` in each direction.
std::vector<std::string> Activations(Emitter& e,
                                     const std::vector<std::string>& usual,
                                     size_t directions) {
  for (const absl::string_view name :
       {"activations", "activation_alpha", "activation_beta"})
    e.Accept(name);
  absl::Span<const std::string> names = e.node().Strings("activations");
  absl::Span<const float> alphas = e.node().Floats("activation_alpha");
  absl::Span<const float> betas = e.node().Floats("activation_beta");
  const size_t count = usual.size() * directions;
  // RNN's default names two, whatever the direction.
  if (e.op() == "RNN") names = names.subspan(0, count);
  if (!names.empty() && names.size() != count)
    e.Refuse(Code("it needs $0 activations", count));
  const auto next = [](absl::Span<const float>& values, float fallback) {
    if (values.empty()) return fallback;
    return std::exchange(values, values.subspan(1))[0];
  };
  std::vector<std::string> functions;
  for (size_t i = 0; i < count && !e.failed(); ++i) {
    const std::string name = absl::AsciiStrToLower(
        names.empty() ? usual[i % usual.size()] : names[i]);
    if (name == "sigmoid" || name == "tanh" || name == "softsign") {
      functions.push_back("activation::" + name);
    } else if (name == "relu") {
      functions.emplace_back(ReluFunction(e.target()));
    } else if (name == "hardsigmoid") {
      functions.push_back(Code("|x| activation::hard_sigmoid(x, $0, $1)",
                               next(alphas, 0.2F), next(betas, 0.5F)));
    } else if (name == "leakyrelu") {
      functions.push_back(
          Code("|x| activation::leaky_relu(x, $0)", next(alphas, 0.01F)));
    } else {
      e.Refuse(Code("the activation $0 is not supported", Quote(name)));
    }
  }
  return functions;
}

// Layout 1 has the batch first, where the helpers have it second.
Term BatchSecond(Emitter& e, const Term& x) {
  return e.Flag("layout") ? x.Then("$0.swap_dims(0, 1)") : x;
}

std::string InitialState(Emitter& e, int input) {
  const std::optional<Term> state = e.OptionalLike(input, e.Input(0), 3);
  return state ? Code("Some($0)", BatchSecond(e, Widen(*state))) : "None";
}

// Calls the helper that has the operator's name. `more` are its last arguments.
void Recur(Emitter& e, const std::vector<std::string>& usual_activations,
           int states, absl::string_view more) {
  // The weights' shapes give it.
  e.Accept("hidden_size");
  const Term x = e.TensorLike(0, e.Input(0, kFloat), 3);
  const std::string backwards =
      e.Choose("direction", {{"forward", "[false]"},
                             {"reverse", "[true]"},
                             {"bidirectional", "[false, true]"}});
  const int directions = absl::c_count(backwards, ',') + 1;
  const Term input_weight = e.TensorLike(1, x, 3);
  const float clip = e.Float("clip");
  REQUIRE(e, input_weight.dims[0] == directions || input_weight.dims[0] < 0,
          "its weights do not fit its direction");
  REQUIRE(e, !e.Has("clip") || clip > 0, "clip must be positive");
  const std::string layer = Code(
      "ops::Recurrent { input_weight: $0, hidden_weight: $1, bias: $2, "
      "lengths: $3, backwards: &$4, "
      "activations: &$5, clip: $6 }",
      Widen(input_weight), Widen(e.TensorLike(2, x, 3)),
      Widen(e.OptionalLike(3, x, 2)),
      e.OptionalLike(4, Term::Of(DATA_TYPE_I32, 1), 1), backwards,
      Activations(e, usual_activations, directions),
      e.Has("clip") ? Code("Some($0)", clip) : "None");
  std::string call =
      Code("ops::$0($1, $2, $3$4)", absl::AsciiStrToLower(e.op()),
           BatchSecond(e, Widen(x)), layer, InitialState(e, 5), more);
  const DataType wide = Widen(x).dtype;
  std::vector<Term> types(1 + states, Term::Of(wide, 3));
  types[0] = Term::Of(wide, 4);
  const bool batch_first = e.Flag("layout");
  if (!batch_first && wide == x.dtype) {
    return e.Outputs(types, {.code = std::move(call)});
  }
  const std::vector<Term> results =
      e.Let({"all", "hidden", "cell"}, types, std::move(call));
  e.Output(Cast(batch_first ? Permute(results[0], {2, 0, 1, 3}) : results[0],
                x.dtype));
  for (int i = 1; i <= states; ++i) {
    e.Output(Cast(BatchSecond(e, results[i]), x.dtype), i);
  }
}

void Gru(Emitter& e) {
  Recur(e, {"Sigmoid", "Tanh"}, 1, Code(", $0", e.Flag("linear_before_reset")));
}

void Lstm(Emitter& e) {
  REQUIRE(e, !e.Flag("input_forget"), "input_forget is not supported");
  Recur(e, {"Sigmoid", "Tanh", "Tanh"}, 2,
        Code(", $0, $1", InitialState(e, 6),
             Widen(e.OptionalLike(7, e.Input(0), 2))));
}

}  // namespace

std::vector<Operator> RecurrentOperators() {
  return {{"GRU", Gru}, {"LSTM", Lstm}, {"RNN", [](Emitter& e) {
                                           Recur(e, {"Tanh"}, 1, "");
                                         }}};
}

}  // namespace loadstone::burn
