#include "core/codegen/burn/emitters/convolution.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/operators.h"
#include "core/codegen/burn/emitters/window.h"

namespace loadstone::burn {

namespace {

Window ReadWindow(Emitter& e, const Term& x, const Term& weight) {
  if (weight.rank() != x.rank())
    e.Refuse("the weight and the input differ in rank");
  return Window::Read(
      e, x,
      {weight.dims.begin() + std::min(2, weight.rank()), weight.dims.end()});
}

// Applies the pads that Burn cannot, and takes them out of `window`. Burn
// makes uneven ones in its default float type, and not at all in 3-D.
Term PadFirst(const Term& x, Window& window) {
  window.SettlePads(x);
  if (window.has_even_pads()) return x;
  std::vector<std::string> pads(2, "(0, 0)");
  for (int i = 0; i < window.rank(); ++i) pads.push_back(window.Pads(x, i));
  window.before = window.after = std::vector<int64_t>(window.rank());
  return x.Then("ops::pad_constant($0, $1, 0)", pads);
}

// Whether a layer can own inputs 1 and 2.
bool HasOwnWeights(Emitter& e, const Term& weight, int64_t groups) {
  return e.FitsLayer(e.Weights(1)) && weight.is_filled() &&
         weight.dims[0] % groups == 0 &&
         (!e.Has(2) || e.FitsLayer(e.Weights(2)));
}

// `config` has the arguments of the config's new(), and its padding. Flex would
// sum 16-bit floats in 16 bits, so here and below they are widened.
Term ThroughLayer(Emitter& e, const Term& x, const Window& window,
                  int64_t groups, absl::string_view config) {
  const std::string type = Code("$0$1d", e.op(), window.rank());
  const std::string layer =
      e.Layer(type + "<B>",
              Code("$0Config::new$1$2$3$4.with_bias($5).init(device)", type,
                   config, ConfigCall("stride", window.strides, 1),
                   ConfigCall("dilation", window.dilations, 1),
                   ConfigCall("groups", {groups}, 1), e.Has(2)),
              {{"weight", 1}, {"bias", 2}}, Widen(x).dtype);
  return Cast(Widen(x).Then("$1.forward($0)", layer), x.dtype);
}

void CheckBias(Emitter& e, const std::optional<Term>& bias, int64_t channels) {
  if (bias && bias->is_static() && channels >= 0 && bias->dims[0] != channels) {
    e.Refuse("the bias needs an element for each output channel");
  }
}

void Conv(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const Term weight = e.TensorLike(1, x, x.rank());
  const std::optional<Term> bias = e.OptionalLike(2, x, 1);
  Window window = ReadWindow(e, x, weight);
  const int64_t groups = e.Count("group");
  RETURN_IF_REFUSED(e);
  CheckBias(e, bias, weight.dims[0]);
  if (!HasOwnWeights(e, weight, groups))
    return e.Output(Convolve(e, x, weight, bias));
  const Term padded = PadFirst(x, window);
  const std::string channels = Code(window.rank() == 1 ? "$0, $1" : "[$0, $1]",
                                    weight.dims[1] * groups, weight.dims[0]);
  e.Output(
      ThroughLayer(e, padded, window, groups,
                   Code("($0, $1)$2", channels, Window::Setting(window.kernel),
                        window.PaddingSetting())));
}

// Sets the pads that auto_pad or output_shape imply. Where more is wanted than
// the kernel reaches, the rest is added to `extra`.
void SettleTransposedPads(Emitter& e, const Term& x, Window& window,
                          std::vector<int64_t>& extra) {
  const bool has_shape = !e.Ints("output_shape").empty();
  if (!has_shape && !window.same) return;
  const std::vector<int64_t> shape =
      ReadExtents(e, "output_shape", window.rank(), 1);
  for (int i = 0; i < window.rank(); ++i) {
    int64_t total = extra[i] + window.Span(i) - window.strides[i];
    if (has_shape) {
      REQUIRE(e, x.dims[i + 2] > 0,
              "output_shape needs input extents that are known before the "
              "model runs");
      total += window.strides[i] * x.dims[i + 2] - shape[i];
    }
    REQUIRE(e, total >= 0 || (has_shape && -total < window.strides[i]),
            "the result would be larger than the kernel can reach");
    extra[i] -= std::min<int64_t>(total, 0);
    total = std::max<int64_t>(total, 0);
    window.before[i] = window.upper ? total / 2 : total - total / 2;
    window.after[i] = total - window.before[i];
  }
  window.same = false;
}

void ConvTranspose(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const Term weight = e.TensorLike(1, x, x.rank());
  const std::optional<Term> bias = e.OptionalLike(2, x, 1);
  Window window = ReadWindow(e, x, weight);
  const int64_t groups = e.Count("group");
  std::vector<int64_t> extra =
      ReadExtents(e, "output_padding", window.rank(), 0);
  RETURN_IF_REFUSED(e);
  SettleTransposedPads(e, x, window, extra);
  CheckBias(e, bias, weight.dims[1] * groups);
  RETURN_IF_REFUSED(e);

  // Burn takes only even pads, so others are cut off afterwards.
  const bool even = window.has_even_pads();
  const std::vector<int64_t> pads =
      even ? window.before : std::vector<int64_t>(window.rank());
  const Term result =
      HasOwnWeights(e, weight, groups)
          ? ThroughLayer(
                e, x, window, groups,
                Code("([$0, $1], $2)$3$4", weight.dims[0],
                     weight.dims[1] * groups, Window::Setting(window.kernel),
                     ConfigCall("padding", pads, 0),
                     ConfigCall("padding_out", extra, 0)))
          : Widen(x).Then(
                "module::conv_transpose$1d($0, $2, $3, "
                "ConvTransposeOptions::new($4, $5, $6, $7, $8))",
                window.rank(), Widen(weight), Widen(bias), window.strides, pads,
                extra, window.dilations, groups);
  std::vector<std::string> cuts(2, "(0, 0)");
  for (int i = 0; i < window.rank(); ++i) {
    cuts.push_back(Code("($0, $1)", -window.before[i], -window.after[i]));
  }
  e.Output(
      Cast(even ? result : result.Then("ops::pad_constant($0, $1, 0)", cuts),
           x.dtype));
}

void CausalConvWithState(Emitter& e) {
  const Term x = e.TensorLike(0, e.Input(0, kFloat), 3);
  const Term weight = e.TensorLike(1, x, 3);
  const std::optional<Term> bias = e.OptionalLike(2, x, 1);
  const std::optional<Term> past = e.OptionalLike(3, x, 3);
  const std::string activation =
      e.Choose("activation", {{"none", "$0"},
                              {"silu", "activation::silu($0)"},
                              {"swish", "activation::silu($0)"}});
  REQUIRE(e, weight.is_filled(),
          "the shape of its weight is not known before the model runs");
  const int64_t dilation = e.Has("dilation") ? e.Count("dilation") : 1;
  const int64_t kept = (weight.dims[2] - 1) * dilation;
  const Term history =
      e.Let("history",
            past ? Concat({*past, x}, 2, e.target())
                 : x.Then("ops::pad_constant($0, [(0, 0), (0, 0), ($1, 0)], 0)",
                          kept));

  const Term sums = Widen(history).Then("ops::depthwise_conv1d($0, $1, $2, $3)",
                                        Widen(weight), Widen(bias), dilation);
  e.Output(Cast(sums.Then(activation), x.dtype));
  e.Output(history.Then("ops::section($0, 2, $1, $2)", x.Extent(2), kept), 1);
}

}  // namespace

Term Convolve(Emitter& e, const Term& x, const Term& weight,
              const std::optional<Term>& bias) {
  Window window = ReadWindow(e, x, weight);
  const int64_t groups = e.Count("group");
  if (e.failed()) return x;
  const Term sums = Widen(PadFirst(x, window));
  return Cast(
      sums.Then("module::conv$1d($0, $2, $3, ConvOptions::new($4, $5, $6, $7))",
                window.rank(), Widen(weight), Widen(bias), window.strides,
                window.before, window.dilations, groups),
      x.dtype);
}

std::vector<Operator> ConvolutionOperators() {
  return {{"CausalConvWithState", CausalConvWithState},
          {"Conv", Conv},
          {"ConvTranspose", ConvTranspose}};
}

}  // namespace loadstone::burn
