#include "core/graph/passes/upgrade_rules.h"

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/graph/ir/schema.h"
#include "core/graph/passes/upgrade_meanings.h"

namespace loadstone::graph {
namespace {

constexpr bool kNeedsTypes = true;

void AxesToInput(Rewrite& rewrite) {
  rewrite.MoveInts("axes", 1, rewrite.node.op_type == "Unsqueeze");
}

void CastNameToNumber(Rewrite& rewrite) {
  constexpr absl::string_view kNames[] = {
      "FLOAT",  "UINT8", "INT8",    "UINT16", "INT16",  "INT32", "INT64",
      "STRING", "BOOL",  "FLOAT16", "DOUBLE", "UINT32", "UINT64"};
  for (int64_t i = 0; i < std::ssize(kNames); ++i) {
    if (rewrite.node.String("to") == kNames[i]) {
      return rewrite.node.Set("to", i + 1);
    }
  }
  rewrite.Refuse("it casts to an unknown type");
}

void ClipBoundsToInputs(Rewrite& rewrite) {
  Node& node = rewrite.node;
  for (const Attribute& bound : std::exchange(node.attributes, {})) {
    rewrite.SetInput(
        bound.name == "min" ? 1 : 2,
        rewrite.ScalarLike(std::get<float>(bound.data), node.inputs[0]));
  }
}

void ConcatDefaultAxis(Rewrite& rewrite) {
  rewrite.node.Set("axis", rewrite.node.Int("axis", 1));
}

void DftAxisToInput(Rewrite& rewrite) {
  rewrite.SetInput(
      2, rewrite.model.AddConstant(Constant::Int(rewrite.node.Int("axis"))));
  rewrite.node.Erase("axis");
}

// The mask used to have the type of the data.
void DropoutMaskToBool(Rewrite& rewrite) {
  rewrite.node.Erase("is_test");
  if (rewrite.IsOutputUsed(1)) {
    rewrite.After(1, "CastLike", {rewrite.node.inputs[0]});
  } else {
    rewrite.node.outputs.resize(1);
  }
}

void DropoutRatioToInput(Rewrite& rewrite) {
  rewrite.SetInput(1, rewrite.model.AddConstant(
                          Constant::Float(rewrite.node.Float("ratio"))));
  rewrite.node.Erase("ratio");
}

void GemmAlwaysBroadcasts(Rewrite& rewrite) { rewrite.node.Erase("broadcast"); }

void GridSampleModeNames(Rewrite& rewrite) {
  Node& node = rewrite.node;
  if (node.String("mode") == "bilinear") node.Set("mode", "linear");
  if (node.String("mode") == "bicubic") node.Set("mode", "cubic");
}

void LpPoolIntegerNorm(Rewrite& rewrite) {
  Node& node = rewrite.node;
  const float p = node.Float("p");
  if (!(p >= 1 && p <= 1000) || p != std::floor(p) ||
      (node.op_type == "LpPool" && !node.Has("kernel_shape"))) {
    return rewrite.Refuse("later opsets need a whole `p` and a kernel");
  }
  node.Set("p", static_cast<int64_t>(p));
}

void PadsToInput(Rewrite& rewrite) {
  rewrite.MoveInts(rewrite.node.Has("pads") ? "pads" : "paddings", 1, true);
}

void PadValueToInput(Rewrite& rewrite) {
  Node& node = rewrite.node;
  const float value = node.Float("value");
  node.Erase("value");
  if (value != 0 || std::signbit(value)) {
    rewrite.SetInput(2, rewrite.ScalarLike(value, node.inputs[0]));
  }
}

void RecurrentOutputs(Rewrite& rewrite) {
  Node& node = rewrite.node;
  node.Erase("output_sequence");
  // The first GRU's default is misspelled.
  if (node.String("direction") == "foward") node.Set("direction", "forward");
}

void ReshapeShapeToInput(Rewrite& rewrite) {
  rewrite.MoveInts("shape", 1, true);
}

// `roi` and `scales` were required, and left empty where they did not apply.
void ResizeEmptyToAbsent(Rewrite& rewrite) {
  for (const int slot : {1, 2}) {
    const Constant* input =
        rewrite.model.FindConstant(rewrite.node.input(slot));
    if (input != nullptr && input->shape() == Shape{0}) {
      rewrite.node.inputs[slot] = kAbsent;
    }
  }
}

void RoiAlignWithoutOffset(Rewrite& rewrite) {
  rewrite.node.Set("coordinate_transformation_mode", "output_half_pixel");
}

void ScatterToElements(Rewrite& rewrite) {
  rewrite.node.op_type = "ScatterElements";
}

// Only the defaults changed, and those are written out before any rule runs.
void KeepOldDefaults(Rewrite&) {}

void SliceBoundsToInputs(Rewrite& rewrite) {
  rewrite.MoveInts("starts", 1, true);
  rewrite.MoveInts("ends", 2, true);
  rewrite.MoveInts("axes", 3);
}

void SplitSizesToInput(Rewrite& rewrite) { rewrite.MoveInts("split", 1); }

void SplitCountsOutputs(Rewrite& rewrite) {
  Node& node = rewrite.node;
  if (node.input(1) != kAbsent) return;
  node.Set("num_outputs", int64_t{std::ssize(node.outputs)});
}

void TileAlongOneAxis(Rewrite& rewrite) {
  rewrite.Refuse("the first Tile does not say how to read its inputs");
}

void TopKCountToInput(Rewrite& rewrite) {
  rewrite.SetInput(1, rewrite.Ints({rewrite.node.Int("k")}));
  rewrite.node.Erase("k");
}

void UpsampleScalesToInput(Rewrite& rewrite) {
  Node& node = rewrite.node;
  const Constant scales =
      node.Has("scales") ? Constant::Floats(node.Floats("scales"))
                         : Constant::Floats({1, 1, node.Float("height_scale"),
                                             node.Float("width_scale")});
  rewrite.SetInput(1, rewrite.model.AddConstant(scales));
  for (const char* name : {"scales", "height_scale", "width_scale"}) {
    node.Erase(name);
  }
}

// Runtimes still run these experiments, but only in a model of an old opset.
constexpr absl::string_view kRetiredOperators[] = {"Affine",
                                                   "ConstantFill",
                                                   "Crop",
                                                   "DynamicSlice",
                                                   "GRUUnit",
                                                   "GivenTensorFill",
                                                   "ImageScaler",
                                                   "MeanVarianceNormalization",
                                                   "ParametricSoftplus",
                                                   "Scale",
                                                   "ScaledTanh",
                                                   "ThresholdedRelu"};
constexpr int kRetirementOpset = 10;

// Deprecated operators are outdated at every opset.
constexpr int kAlways = kNewestOpset + 1;

using RuleTable =
    absl::flat_hash_map<absl::string_view, std::vector<UpgradeRule>>;

RuleTable MakeRules() {
  RuleTable rules = {
      {"BatchNormalization", {{14, UpgradeBatchNorm}}},
      {"Cast", {{6, CastNameToNumber}}},
      {"Clip", {{11, ClipBoundsToInputs, kNeedsTypes}}},
      {"Concat", {{4, ConcatDefaultAxis}}},
      {"DFT", {{20, DftAxisToInput}}},
      {"Dropout", {{10, DropoutMaskToBool}, {12, DropoutRatioToInput}}},
      {"Gemm", {{7, GemmAlwaysBroadcasts}}},
      {"GlobalLpPool", {{2, LpPoolIntegerNorm}}},
      {"GridSample", {{20, GridSampleModeNames}}},
      {"GroupNormalization", {{21, UpgradeGroupNorm}}},
      {"LpPool", {{2, LpPoolIntegerNorm}}},
      {"PRelu", {{7, UpgradePRelu, kNeedsTypes}}},
      {"Pad", {{11, PadsToInput}, {11, PadValueToInput, kNeedsTypes}}},
      {"Reshape", {{5, ReshapeShapeToInput}}},
      {"Resize", {{11, UpgradeResize}, {13, ResizeEmptyToAbsent}}},
      {"RoiAlign", {{16, RoiAlignWithoutOffset}}},
      {"Scan", {{9, UpgradeScan}}},
      {"Scatter", {{kAlways, ScatterToElements}}},
      {"Selu", {{6, KeepOldDefaults}}},
      {"Slice", {{10, SliceBoundsToInputs}}},
      {"Split", {{13, SplitSizesToInput}, {18, SplitCountsOutputs}}},
      {"Tile", {{6, TileAlongOneAxis}}},
      {"TopK", {{10, TopKCountToInput}}},
      {"Upsample", {{9, UpsampleScalesToInput}, {kAlways, UpgradeResize}}},
  };
  for (const char* op : {"Add", "And", "Div", "Equal", "Greater", "Less", "Mul",
                         "Or", "Pow", "Sub", "Xor"}) {
    rules[op] = {{7, UpgradeBroadcast, kNeedsTypes}};
  }
  for (const char* op : {"GRU", "LSTM", "RNN"}) {
    rules[op] = {{7, RecurrentOutputs}};
  }
  for (const char* op : {"Hardmax", "LogSoftmax", "Softmax"}) {
    rules[op] = {{13, UpgradeSoftmax, kNeedsTypes}};
  }
  for (const char* op : {"ReduceSum", "Squeeze", "Unsqueeze"}) {
    rules[op] = {{13, AxesToInput}};
  }
  for (const char* op :
       {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
        "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSumSquare"}) {
    rules[op] = {{18, AxesToInput}};
  }
  return rules;
}

}  // namespace

absl::Span<const UpgradeRule> UpgradeRules(absl::string_view op_type) {
  static const RuleTable* const kRules = new RuleTable(MakeRules());
  const auto found = kRules->find(op_type);
  if (found == kRules->end()) return {};
  return found->second;
}

bool IsOutdated(const Node& node) {
  if (!node.domain.empty()) {
    // The first version maps by position, and is another operator in effect.
    return node.op_type == "LabelEncoder" && node.opset < 2;
  }
  const absl::Span<const UpgradeRule> rules = UpgradeRules(node.op_type);
  return !rules.empty() && node.opset < rules.back().opset;
}

std::optional<int> RetirementOpset(const Node& node) {
  constexpr int kNewerResizeOpset = 13;
  const bool resizes = UsesDroppedResizeMode(node);
  const int opset = resizes ? kNewerResizeOpset : kRetirementOpset;
  const bool is_retired =
      resizes || (node.schema == nullptr && node.domain.empty() &&
                  absl::c_linear_search(kRetiredOperators, node.op_type));
  if (is_retired && node.opset < opset) return opset;
  return std::nullopt;
}

bool KeepsMeaningAt(const Node& node, int opset) {
  return FindSchema(node.domain, node.op_type, opset) == node.schema &&
         absl::c_none_of(
             UpgradeRules(node.op_type), [&](const UpgradeRule& rule) {
               return node.opset < rule.opset && rule.opset <= opset;
             });
}

int FirstOpsetOfMeaning(absl::string_view op_type) {
  int opset = 1;
  for (const UpgradeRule& rule : UpgradeRules(op_type)) {
    // After these, the schema alone tells whether a node fits an older opset.
    if (rule.apply != AxesToInput && rule.apply != SplitCountsOutputs &&
        rule.apply != ResizeEmptyToAbsent) {
      opset = rule.opset;
    }
  }
  return opset;
}

}  // namespace loadstone::graph
