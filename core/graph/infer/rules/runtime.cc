// ONNX Runtime's own operators, other than those of attention.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

// Infers what the standard operator `op_type` would give with the node's
// attributes, and with its inputs in `slots`.
void InferAs(Site& site, absl::string_view op_type,
             const std::vector<size_t>& slots) {
  Node node = site.node();
  node.inputs.clear();
  for (const size_t slot : slots)
    node.inputs.push_back(site.node().input(slot));
  Site standard(node, site.sweep());
  FindStandardRule(op_type)->apply(standard);
  if (standard.failed()) return site.Fail(standard.failure());
  for (size_t i = 0; i < site.output_count(); ++i) {
    site.output(i) = standard.output(i).WithoutContents();
  }
}

void EarlyLayerNorm(Site& site) {
  InferAs(site, "LayerNormalization", {0});
  site.output().dtype = site.dtype(1);
}

void SimplifiedLayerNorm(Site& site) {
  EarlyLayerNorm(site);
  // The runtime's inference and its kernel differ on this one's extents.
  if (site.node().Int("axis", -1) != -1) site.output(1).dims.reset();
}

// Outputs 1 and 2 are statistics for training, which the CPU does not write.
void SkipLayerNorm(Site& site) {
  KeepShape(site);
  site.output(1) = site.output(2) = Fact::Tensor(DATA_TYPE_F32);
  site.output(3).dims = site.input(0).dims;
}

void EmbedLayerNorm(Site& site) {
  const Extents ids = site.Ranked(0, 2);
  site.output(0) = site.output(2) = Fact::Tensor(
      site.dtype(2), Extents{ids[0], ids[1], site.Ranked(2, 2)[1]});
  site.output(1) = Fact::Tensor(DATA_TYPE_I32, Extents{ids[0]});
}

Extents FusedOperand(Site& site, Extents dims, absl::string_view side) {
  if (dims.size() < 2) return dims;
  // The first axis moves behind those of the batch.
  if (site.Flag(absl::StrCat("transBatch", side))) {
    std::rotate(dims.begin(), dims.begin() + 1, dims.end() - 1);
  }
  if (site.Flag(absl::StrCat("trans", side))) {
    std::swap(dims[dims.size() - 2], dims.back());
  }
  return dims;
}

void FusedMatMul(Site& site) {
  const Extents* a = site.AtLeast(0, 1);
  const Extents* b = site.AtLeast(1, 1);
  if (a == nullptr || b == nullptr) return;
  site.output().dims = MatrixProduct(site, FusedOperand(site, *a, "A"),
                                     FusedOperand(site, *b, "B"));
}

void MatMulNBits(Site& site) {
  if (const Extents* a = site.AtLeast(0, 1)) {
    site.output().dims =
        MatrixProduct(site, *a, {site.Positive("K"), site.Positive("N")});
  }
}

// Of two factors, perhaps of integers, whose scale is input 2.
void ScaledMatMul(Site& site) {
  InferAs(site, "MatMulInteger", {0, 1});
  site.output().dtype = site.dtype(2);
}

void QuantizedGemm(Site& site) {
  Extents a = site.Ranked(0, 2);
  Extents b = site.Ranked(3, 2);
  site.output() =
      Fact::Tensor(site.Has(8) ? site.dtype(8) : DATA_TYPE_F32,
                   MatrixProduct(site, FusedOperand(site, std::move(a), "A"),
                                 FusedOperand(site, std::move(b), "B")));
}

void QuantizedLstm(Site& site) {
  const Extents x = site.Ranked(0, 3);
  const Expr directions = site.Ranked(1, 3)[0];
  const Expr hidden = site.Positive("hidden_size");
  site.output(0).dims = {x[0], directions, x[1], hidden};
  site.output(1).dims = site.output(2).dims = {directions, x[1], hidden};
}

void QLinearConcat(Site& site) {
  // After the result's scale and zero point, each tensor comes with its own.
  std::vector<size_t> tensors;
  for (size_t i = 2; i < site.input_count(); i += 3) tensors.push_back(i);
  InferAs(site, "Concat", tensors);
}

// If the node has `channels_last`, gives its output a batch, `channels` and
// unknown extents between them, and returns true.
bool InferChannelsLast(Site& site, const Expr* channels = nullptr) {
  if (!site.Flag("channels_last")) return false;
  if (const Extents* x = site.AtLeast(0, 3)) {
    Extents& result = site.output().dims.emplace(x->size());
    result.front() = x->front();
    result.back() = channels != nullptr ? *channels : x->back();
  }
  return true;
}

void RuntimeQLinearConv(Site& site) {
  site.output().dtype = site.dtype(7);
  const Extents* weight = site.AtLeast(3, 3);
  const Expr channels = weight != nullptr ? weight->front() : Expr();
  if (InferChannelsLast(site, &channels)) return;
  InferAs(site, "QLinearConv", {0, 1, 2, 3, 4, 5, 6, 7});
}

void QLinearAveragePool(Site& site) {
  if (InferChannelsLast(site)) return;
  InferAs(site, "AveragePool", {0});
  // The runtime's inference of this operator keeps a last window that its
  // kernel drops.
  std::optional<Extents>& dims = site.output().dims;
  if (dims && site.Flag("ceil_mode")) {
    std::fill(dims->begin() + 2, dims->end(), Expr());
  }
}

void QLinearGlobalPool(Site& site) {
  if (!InferChannelsLast(site)) return InferAs(site, "GlobalAveragePool", {0});
  if (std::optional<Extents>& dims = site.output().dims) {
    std::fill(dims->begin() + 1, dims->end() - 1, 1);
  }
}

void QLinearReduceMean(Site& site) {
  const Extents* dims = site.dims(0);
  if (dims == nullptr) return;
  const auto axes = site.Axes(site.node().Ints("axes"), dims->size());
  if (!axes || axes->empty()) return;
  Extents& result = site.output().dims.emplace();
  for (size_t axis = 0; axis < dims->size(); ++axis) {
    if (std::find(axes->begin(), axes->end(), axis) == axes->end()) {
      result.push_back((*dims)[axis]);
    } else if (site.Flag("keepdims", true)) {
      result.emplace_back(1);
    }
  }
}

void QLinearArithmetic(Site& site) { InferAs(site, "Sum", {0, 3}); }

}  // namespace

Rules RuntimeRules() {
  return {
      {"LayerNormalization", EarlyLayerNorm},
      {"SimplifiedLayerNormalization", SimplifiedLayerNorm},
      {"com.microsoft.BiasGelu", KeepShape},
      {"com.microsoft.DequantizeLinear",
       [](Site& site) { InferAs(site, "DequantizeLinear", {0, 1, 2}); }},
      {"com.microsoft.DynamicQuantizeLSTM", QuantizedLstm},
      {"com.microsoft.DynamicQuantizeMatMul", ScaledMatMul},
      {"com.microsoft.EmbedLayerNormalization", EmbedLayerNorm},
      {"com.microsoft.FastGelu", KeepShape},
      {"com.microsoft.FusedConv",
       [](Site& site) { InferAs(site, "Conv", {0, 1, 2}); }},
      {"com.microsoft.FusedGemm",
       [](Site& site) { InferAs(site, "Gemm", {0, 1, 2}); }},
      {"com.microsoft.FusedMatMul", FusedMatMul},
      {"com.microsoft.Gelu", KeepShape},
      {"com.microsoft.MatMulIntegerToFloat", ScaledMatMul},
      {"com.microsoft.MatMulNBits", MatMulNBits},
      {"com.microsoft.QGemm", QuantizedGemm},
      {"com.microsoft.QLinearAdd", QLinearArithmetic},
      {"com.microsoft.QLinearAveragePool", QLinearAveragePool},
      {"com.microsoft.QLinearConcat", QLinearConcat},
      {"com.microsoft.QLinearConv", RuntimeQLinearConv},
      {"com.microsoft.QLinearGlobalAveragePool", QLinearGlobalPool},
      {"com.microsoft.QLinearLeakyRelu", KeepShape},
      {"com.microsoft.QLinearMul", QLinearArithmetic},
      {"com.microsoft.QLinearReduceMean", QLinearReduceMean},
      {"com.microsoft.QLinearSigmoid", KeepShape},
      {"com.microsoft.QLinearSoftmax", KeepShape},
      {"com.microsoft.QLinearWhere",
       [](Site& site) { InferAs(site, "Where", {0, 1, 4}); }},
      {"com.microsoft.QuantizeLinear",
       [](Site& site) { InferAs(site, "QuantizeLinear", {0, 1, 2}); }},
      {"com.microsoft.QuickGelu", KeepShape},
      {"com.microsoft.SkipLayerNormalization", SkipLayerNorm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", SkipLayerNorm},
  };
}

}  // namespace loadstone::graph::ops
