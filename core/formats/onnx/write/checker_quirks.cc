#include "core/formats/onnx/write/checker_quirks.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/graph/infer/facts/expr.h"

namespace loadstone::onnx {
namespace {

// Its arithmetic is safe from overflow, whatever the attributes hold.
using graph::ops::Expr;

// From here on the specification, and the checker, drop that last window.
constexpr int kDroppedWindowOpset = 22;

Expr ListEntry(const graph::Node& node, absl::string_view name, size_t i,
               int64_t fallback) {
  const absl::Span<const int64_t> values = node.Ints(name);
  return i < values.size() ? values[i] : fallback;
}

Expr KernelSpan(const graph::Node& node, size_t i) {
  return (ListEntry(node, "kernel_shape", i, 1) - 1) *
             ListEntry(node, "dilations", i, 1) +
         1;
}

bool PadsToSame(const graph::Node& node) {
  return absl::StartsWith(node.String("auto_pad"), "SAME");
}

}  // namespace

bool CheckerOvercounts(const graph::Model& model, const graph::Node& node,
                       int opset) {
  if (!absl::EndsWith(node.op(), "Pool") || node.Int("ceil_mode") == 0 ||
      opset >= kDroppedWindowOpset) {
    return false;
  }
  const size_t rank = node.Ints("kernel_shape").size();
  const auto& from = model.TypeOf(node.input(0)).dims;
  const auto& to = model.TypeOf(node.output(0)).dims;
  if (!from || !to || from->size() != rank + 2 || to->size() != rank + 2) {
    return false;
  }
  for (size_t i = 0; i < rank; ++i) {
    if (!(*from)[i + 2].is_number() || !(*to)[i + 2].is_number()) continue;
    const Expr padding = PadsToSame(node)
                             ? 0
                             : ListEntry(node, "pads", i, 0) +
                                   ListEntry(node, "pads", rank + i, 0);
    const Expr slack = padding + (*from)[i + 2].number() - KernelSpan(node, i);
    const Expr counted =
        graph::ops::CeilDivide(slack, ListEntry(node, "strides", i, 1)) + 1;
    if (IsLess((*to)[i + 2].number(), counted) == true) return true;
  }
  return false;
}

std::optional<graph::Node> WithExplicitPads(const graph::Node& node) {
  const size_t rank = node.Ints("kernel_shape").size();
  const auto is_zero = [](int64_t extra) { return extra == 0; };
  if (node.op() != "ConvTranspose" || !PadsToSame(node) || rank == 0 ||
      node.Has("output_shape") ||
      absl::c_all_of(node.Ints("output_padding"), is_zero)) {
    return std::nullopt;
  }
  std::vector<int64_t> pads(2 * rank);
  for (size_t i = 0; i < rank; ++i) {
    const std::optional<int64_t> total =
        (KernelSpan(node, i) + ListEntry(node, "output_padding", i, 0) -
         ListEntry(node, "strides", i, 1))
            .number();
    if (!total) return std::nullopt;
    // ONNX Runtime never pads by less than nothing.
    const int64_t both = std::max<int64_t>(*total, 0);
    pads[i] =
        node.String("auto_pad") == "SAME_UPPER" ? both / 2 : both - both / 2;
    pads[rank + i] = both - pads[i];
  }
  graph::Node padded = node;
  padded.Erase("auto_pad");
  padded.Set("pads", pads);
  return padded;
}

}  // namespace loadstone::onnx
