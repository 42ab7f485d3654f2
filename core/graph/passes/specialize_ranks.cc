#include <algorithm>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/graph/ir/walk.h"
#include "core/graph/passes/passes.h"

namespace loadstone::graph {
namespace {

constexpr absl::string_view kWindowed[] = {"Conv", "ConvTranspose", "MaxPool",
                                           "AveragePool", "LpPool"};
constexpr int kMaxSpecializedRank = 3;
// Batch and channels, or a weight's output and input channels.
constexpr int kLeadingAxes = 2;

// 0 or less if unknown.
int SpatialRank(const Model& model, const Node& node) {
  if (node.Has("kernel_shape")) {
    return static_cast<int>(node.Ints("kernel_shape").size());
  }
  return std::max(model.TypeOf(node.input(0)).rank(),
                  model.TypeOf(node.input(1)).rank()) -
         kLeadingAxes;
}

void TakeKernelFromWeight(const Type& weight, int rank, Node& node) {
  if (node.Has("kernel_shape") || weight.rank() != rank + kLeadingAxes) return;
  std::vector<int64_t> kernel;
  for (int i = kLeadingAxes; i < weight.rank(); ++i) {
    if (!(*weight.dims)[i].is_number()) return;
    kernel.push_back((*weight.dims)[i].number());
  }
  node.Set("kernel_shape", kernel);
}

// These defaults depend on the rank, so the schema cannot give them.
void WriteOutWindow(int rank, Node& node) {
  for (const char* name : {"strides", "dilations"}) {
    if (node.Ints(name).empty()) node.Set(name, std::vector<int64_t>(rank, 1));
  }
  const absl::string_view auto_pad = node.String("auto_pad");
  if (auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER") {
    node.Erase("pads");
  } else if (auto_pad == "VALID" || node.Ints("pads").empty()) {
    node.Set("pads", std::vector<int64_t>(2 * rank, 0));
  }
}

// Some converters list the batch and the channels too, which runtimes refuse.
void TrimOutputShape(int rank, Node& node) {
  const absl::Span<const int64_t> shape = node.Ints("output_shape");
  if (std::ssize(shape) != rank + kLeadingAxes) return;
  node.Set("output_shape",
           std::vector<int64_t>(shape.begin() + kLeadingAxes, shape.end()));
}

}  // namespace

absl::Status SpecializeRanks(Job& job, Notes& changes) {
  ForEachNode(job.model, [&](Node& node) {
    if (!absl::c_linear_search(kWindowed, node.op())) return;
    const int rank = SpatialRank(job.model, node);
    if (rank < 1) return;
    TakeKernelFromWeight(job.model.TypeOf(node.input(1)), rank, node);
    WriteOutWindow(rank, node);
    TrimOutputShape(rank, node);
    if (rank > kMaxSpecializedRank) return;
    node.spatial_rank = rank;
    changes.Add(absl::StrCat(Describe(job.model, node), " is ", Kind(node)));
  });
  return absl::OkStatus();
}

}  // namespace loadstone::graph
