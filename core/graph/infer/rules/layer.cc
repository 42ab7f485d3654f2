#include <algorithm>
#include <cstdint>

#include "core/base/text.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

void BatchNormalization(Site& site) {
  KeepShape(site);
  for (size_t i = 1; i < site.output_count(); ++i) {
    site.output(i) = Fact::Tensor(site.dtype(3), site.input(3).dims);
  }
}

void LayerNormalization(Site& site) {
  KeepShape(site);
  Fact statistic =
      Fact::Tensor(site.TypeAttribute("stash_type", DATA_TYPE_F32));
  if (const Extents* dims = site.dims(0)) {
    const auto axis = site.Axis(site.node().Int("axis", -1), dims->size());
    if (!axis) return;
    statistic.dims.emplace(dims->begin(), dims->begin() + *axis)
        .resize(dims->size(), 1);
  }
  site.output(1) = statistic;
  site.output(2) = statistic;
}

void RmsNormalization(Site& site) {
  KeepShapeAlongAxis(site);
  // The signature gives the scale's type, and the function body the input's.
  if (site.dtype(1) != site.dtype(0)) {
    site.output().dtype = DATA_TYPE_UNSPECIFIED;
  }
}

// Of an operator that needs a batch axis and a channel axis.
void KeepChannels(Site& site) {
  site.AtLeast(0, 2);
  KeepShape(site);
}

void Dropout(Site& site) {
  KeepShape(site);
  site.output(1) = Fact::Tensor(DATA_TYPE_BOOL, site.input(0).dims);
}

void Recurrent(Site& site) {
  const absl::string_view direction =
      site.node().String("direction", "forward");
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  if (directions == 1 && direction != "forward" && direction != "reverse") {
    site.Fail("'direction' is ", Quote(direction),
              ", not forward, reverse or bidirectional");
  }
  const Extents x = site.Ranked(0, 3);
  site.Agree(x[2], site.Ranked(1, 3)[2],
             "the feature counts of the input and of the weight");
  Expr hidden = site.Ranked(2, 3)[2];
  if (site.node().Has("hidden_size")) {
    hidden =
        site.Agree(site.Positive("hidden_size"), hidden,
                   "'hidden_size' and the recurrence weight's last extent");
  }
  if (!site.Flag("layout")) {
    site.output(0).dims = {x[0], directions, x[1], hidden};
    site.output(1).dims = {directions, x[1], hidden};
  } else {
    site.output(0).dims = {x[0], x[1], directions, hidden};
    site.output(1).dims = {x[0], directions, hidden};
  }
  site.output(2).dims = site.output(1).dims;
}

void Loss(Site& site) {
  site.output(1).dims = site.input(0).dims;
  if (site.node().String("reduction", "mean") != "none") {
    site.output().dims.emplace();
  } else if (const Extents* scores = site.AtLeast(0, 2)) {
    Extents& result = site.output().dims.emplace(*scores);
    result.erase(result.begin() + 1);
  } else {
    site.output().dims = site.input(1).dims;
  }
}

// After a rate and a count, the inputs are the tensors, their gradients and
// their states. The outputs are the new tensors and states.
void Optimizer(Site& site) {
  if (site.input_count() < site.output_count() + 3) {
    return site.Fail("it has too few inputs for its outputs");
  }
  const size_t tensors = site.input_count() - 2 - site.output_count();
  for (size_t i = 0; i < site.output_count(); ++i) {
    site.output(i) =
        site.input(2 + i + (i < tensors ? 0 : tensors)).WithoutContents();
  }
}

// Each output is the gradient with respect to the input in the same place.
void Gradient(Site& site) {
  for (size_t i = 0; i < site.output_count(); ++i) {
    site.output(i) = site.input(i).WithoutContents();
  }
}

}  // namespace

Rules LayerRules() {
  return {
      {"Adagrad", Optimizer},
      {"Adam", Optimizer},
      {"BatchNormalization", BatchNormalization},
      {"Dropout", Dropout},
      {"Gradient", Gradient},
      {"GroupNormalization", KeepChannels},
      {"GRU", Recurrent},
      {"Hardmax", KeepShapeAlongAxis},
      {"InstanceNormalization", KeepChannels},
      {"LayerNormalization", LayerNormalization},
      {"LogCumSumExp", KeepShapeAlongAxis},
      {"LogSoftmax", KeepShapeAlongAxis},
      {"LpNormalization", KeepShapeAlongAxis},
      {"LRN", KeepChannels},
      {"LSTM", Recurrent},
      {"MeanVarianceNormalization", KeepShape},
      {"Momentum", Optimizer},
      {"NegativeLogLikelihoodLoss", Loss},
      {"RMSNormalization", RmsNormalization},
      {"RNN", Recurrent},
      {"Softmax", KeepShapeAlongAxis},
      {"SoftmaxCrossEntropyLoss", Loss},
  };
}

}  // namespace loadstone::graph::ops
