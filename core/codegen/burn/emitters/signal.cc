#include <optional>
#include <string>
#include <vector>

#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

std::optional<Term> OptionalLength(Emitter& e, int input) {
  if (!e.Has(input)) return std::nullopt;
  return e.Number(input, DATA_TYPE_I64);
}

// A one-sided spectrum stands for a real signal, so that is all it is made
// from.
bool IsRealSignal(const Term& x) { return x.dims.back() != 2; }

void Dft(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const std::optional<Term> length = OptionalLength(e, 1);
  const std::string axis = e.Has(2) ? e.Number(2, DATA_TYPE_I64).code : "-2";
  const bool inverse = e.Flag("inverse");
  const bool onesided = e.Flag("onesided");
  REQUIRE(e, x.rank() >= 2, "the signal needs an axis before its parts");
  REQUIRE(e, onesided || !inverse, "only a one-sided inverse is supported");
  REQUIRE(e, !onesided || inverse || IsRealSignal(x),
          "a one-sided transform needs a real signal");
  e.Output(
      x.Then("ops::dft($0, $1, $2, $3, $4)", axis, length, inverse, onesided));
}

void Stft(Emitter& e) {
  Term x = e.Tensor(0, kFloat);
  // PyTorch exports a real signal without its last axis.
  if (x.rank() == 2) x = InsertAxes(x, {2});
  const Term step = e.Number(1, DATA_TYPE_I64);
  const std::optional<Term> taper = e.OptionalLike(2, x, 1);
  const std::optional<Term> length = OptionalLength(e, 3);
  const bool onesided = e.Flag("onesided");
  REQUIRE(e, x.rank() == 3,
          "the signal must be [batch, samples] or [batch, samples, parts]");
  REQUIRE(e, taper || length, "it needs a window or a frame length");
  REQUIRE(e, !onesided || IsRealSignal(x),
          "a one-sided transform needs a real signal");
  e.Output(
      x.Then("ops::stft($0, $1, $2, $3, $4)", step, taper, length, onesided)
          .Ranked(4));
}

void CosineWindow(Emitter& e, absl::string_view coefficients) {
  const Term size = e.Number(0, DATA_TYPE_I64);
  const bool periodic = e.Flag("periodic");
  const DataType dtype = graph::FromOnnxType(e.Int("output_datatype"));
  REQUIRE(e, IsFloat(dtype) && IsBurnType(dtype),
          "only a window of floats is supported");
  e.Output(Term::Of(dtype, 1).Is("ops::cosine_window::<B>($0, $1, $2, $3)",
                                 size, periodic, coefficients,
                                 CreationOptions(dtype)));
}

void BlackmanWindow(Emitter& e) { CosineWindow(e, "[0.42, 0.5, 0.08]"); }

void HammingWindow(Emitter& e) {
  // The coefficients are attributes from opset 29 on.
  CosineWindow(e, e.Has("alpha")
                      ? Code("[$0, $1, 0.0]", e.Float("alpha"), e.Float("beta"))
                      : "[25.0 / 46.0, 21.0 / 46.0, 0.0]");
}

void HannWindow(Emitter& e) { CosineWindow(e, "[0.5, 0.5, 0.0]"); }

}  // namespace

std::vector<Operator> SignalOperators() {
  return {{"BlackmanWindow", BlackmanWindow},
          {"DFT", Dft},
          {"HammingWindow", HammingWindow},
          {"HannWindow", HannWindow},
          {"STFT", Stft}};
}

}  // namespace loadstone::burn
