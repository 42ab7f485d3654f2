#include <cstdint>
#include <optional>

#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

// The bins that remain of a real signal's spectrum without its mirror image.
Expr UniqueBins(const Expr& length) { return FloorDivide(length, 2) + 1; }

void Dft(Site& site) {
  const Extents* dims = site.AtLeast(0, 2);
  if (dims == nullptr) return;
  const bool onesided = site.Flag("onesided");
  const bool real_result = onesided && site.Flag("inverse");
  const std::optional<int64_t> given =
      site.Has(2) ? site.Integer(2).number() : -2;
  const bool resizes = onesided || site.Has(1);
  Extents& result = site.output().dims.emplace(
      given || !resizes ? *dims : Extents(dims->size()));
  result.back() = real_result ? 1 : 2;
  if (!given) return;
  const std::optional<size_t> axis = site.Axis(*given, dims->size());
  if (!axis) return;
  if (*axis + 1 == dims->size()) {
    return site.Fail("the last axis holds real and imaginary parts, and ",
                     "cannot be transformed");
  }
  Expr& extent = result[*axis];
  if (site.Has(1)) {
    extent = site.Integer(1);
  } else if (real_result) {
    extent = (extent - 1) * 2;
  }
  if (onesided && !real_result) extent = UniqueBins(extent);
}

void Stft(Site& site) {
  // ONNX Runtime also takes a real signal without its last axis.
  const Extents* signal = site.AtLeast(0, 2);
  const Extents x = signal != nullptr ? *signal : Extents(2);
  const Expr step = site.Integer(1);
  if (step.high() <= 0) return site.Fail("its frame step is not positive");
  const Expr length = site.Agree(site.Integer(3), site.Ranked(2, 1)[0],
                                 "the lengths of the frame and the window");
  const Expr slack = x[1] - length;
  site.output().dims = {
      x[0], slack.high() < 0 ? Expr() : FloorDivide(slack, step) + 1,
      site.Flag("onesided", true) ? UniqueBins(length) : length, 2};
}

void WindowFunction(Site& site) {
  site.output() =
      Fact::Tensor(site.TypeAttribute("output_datatype", DATA_TYPE_F32),
                   Extents(1, site.Integer(0)));
}

void MelWeightMatrix(Site& site) {
  site.output() =
      Fact::Tensor(site.TypeAttribute("output_datatype", DATA_TYPE_F32),
                   Extents{UniqueBins(site.Integer(1)), site.Integer(0)});
}

}  // namespace

Rules SignalRules() {
  return {
      {"BlackmanWindow", WindowFunction},   {"DFT", Dft},
      {"HammingWindow", WindowFunction},    {"HannWindow", WindowFunction},
      {"MelWeightMatrix", MelWeightMatrix}, {"STFT", Stft},
  };
}

}  // namespace loadstone::graph::ops
