#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/formats/common/json.h"
#include "core/formats/quantized/schemes.h"
#include "core/tensor/computation.h"
#include "re2/re2.h"

namespace loadstone::quantized {
namespace {

// Each layer is matched against each of them.
constexpr Limit kTargetPatterns{"max-target-patterns", 256};

struct ConfigGroup {
  Settings settings;
  Settings weights;
};

// Finds the group of `config_groups` that a module belongs to.
class ConfigGroups {
 public:
  absl::Status Load(const Settings& settings) {
    settings.Child("config_groups")
        .ForEach([&](absl::string_view, simdjson::dom::element value) {
          const Settings group(value);
          if (group.Has("weights")) {
            groups_.push_back({group, group.Child("weights")});
          }
        });
    if (groups_.empty()) {
      return Undecodable("the config has no config_groups with weights");
    }
    // The tensors show which layers one group covers.
    if (groups_.size() == 1) return absl::OkStatus();
    for (const ConfigGroup& group : groups_) {
      simdjson::dom::array targets;
      if (!group.settings.Has("targets") ||
          group.settings.Find("targets")->get(targets) != simdjson::SUCCESS) {
        return Undecodable("a group of the config has no list of targets");
      }
      for (const simdjson::dom::element target : targets) {
        std::string_view text;
        if (target.get(text) != simdjson::SUCCESS) continue;
        RETURN_IF_ERROR(AddTarget(AbslView(text), group));
      }
    }
    return absl::OkStatus();
  }

  // A name outranks a pattern, and that a class.
  absl::StatusOr<const ConfigGroup*> Of(absl::string_view module) const {
    if (groups_.size() == 1) return &groups_[0];
    if (const auto named = names_.find(module); named != names_.end()) {
      return named->second;
    }
    for (const auto& [source, target] : patterns_) {
      const re2::StringPiece text(module.data(), module.size());
      if (target.first->Match(text, 0, text.size(), RE2::ANCHOR_START, nullptr,
                              0)) {
        return target.second;
      }
    }
    // A checkpoint does not record classes, but embeddings are named as such.
    const absl::string_view last = module.substr(module.rfind('.') + 1);
    const auto of_class =
        names_.find(absl::StrContains(last, "embed") ? "Embedding" : "Linear");
    if (of_class != names_.end()) return of_class->second;
    return Undecodable("no target of the config's groups names its module");
  }

 private:
  absl::Status AddTarget(absl::string_view target, const ConfigGroup& group) {
    if (!absl::ConsumePrefix(&target, "re:")) {
      names_[target] = &group;
      return absl::OkStatus();
    }
    if (const absl::Status within = kTargetPatterns.Check(
            patterns_.size() + 1, "the number of the config's patterns");
        !within.ok()) {
      return Undecodable(within.message());
    }
    RE2::Options options(RE2::Quiet);
    options.set_max_mem(128 * kKiB);
    auto pattern = std::make_unique<RE2>(std::string(target), options);
    if (!pattern->ok()) {
      return Undecodable("the config's target ", Quote(target),
                         " is a pattern that RE2 does not take; list the "
                         "modules by name");
    }
    patterns_[target] = {std::move(pattern), &group};
    return absl::OkStatus();
  }

  std::vector<ConfigGroup> groups_;
  absl::flat_hash_map<absl::string_view, const ConfigGroup*> names_;
  // The library tries them in the order of their text.
  std::map<absl::string_view,
           std::pair<std::unique_ptr<RE2>, const ConfigGroup*>>
      patterns_;
};

// The rows and columns that share a scale, as Layer::AddGrid() takes them.
absl::StatusOr<std::pair<int64_t, int64_t>> ScaleBlock(
    const Settings& weights) {
  ASSIGN_OR_RETURN(const int64_t group, weights.Integer("group_size", 0));
  ASSIGN_OR_RETURN(const std::string strategy,
                   weights.Text("strategy", group > 0    ? "group"
                                            : group == 0 ? "tensor"
                                                         : "channel"));
  using Block = std::pair<int64_t, int64_t>;
  if (strategy == "tensor") return Block{0, 0};
  if (strategy == "channel") return Block{1, 0};
  if (strategy == "block") return weights.Sizes("block_structure");
  if (strategy == "group" || strategy == "tensor_group") {
    ASSIGN_OR_RETURN(const int64_t size, weights.Size("group_size"));
    return Block{1, size};
  }
  return Undecodable("the strategy ", Quote(strategy), " is not supported");
}

// The library has three spellings for it.
bool ShufflesGroups(const Settings& weights) {
  const auto order = weights.Text("actorder");
  if (!order.ok()) return weights.Flag("actorder", false).value_or(true);
  return *order == "group" || *order == "dynamic";
}

// Whether words of codes whose width does not divide 32 end in padding, as they
// did up to release 0.13. By 0.20 codes straddle words.
absl::StatusOr<bool> PadsWords(const Settings& settings, int bits,
                               int64_t columns, int64_t words) {
  if (32 % bits == 0) return false;
  const int64_t if_padded = CeilDivide(columns, 32 / bits);
  if (if_padded != CeilDivide(columns * bits, 32)) return words == if_padded;
  ASSIGN_OR_RETURN(const std::string version, settings.Text("version"));
  const std::vector<absl::string_view> numbers = absl::StrSplit(version, '.');
  int minor = 0;
  if (numbers.size() >= 2 && absl::SimpleAtoi(numbers[1], &minor)) {
    if (numbers[0] != "0" || minor >= 20) return false;
    if (minor <= 13) return true;
  }
  return Undecodable("neither its shape nor the config's version ",
                     Quote(version), " shows how its codes of ", bits,
                     " bits are packed");
}

// Builds one layer's encoding, and then decodes it.
class CompressedWeight {
 public:
  absl::Status Recognize(Layer& layer, const Settings& settings,
                         const ConfigGroup& group, ShapeRecords& records) {
    const Settings& weights = group.weights;
    ASSIGN_OR_RETURN(std::string format, settings.Text("format"));
    ASSIGN_OR_RETURN(format, group.settings.Text("format", format));
    ASSIGN_OR_RETURN(const auto block, ScaleBlock(weights));
    const auto [rows, columns] = block;
    layer.encoding.scheme = "compressed-tensors:" + format;
    const bool is_nvfp4 = format == "nvfp4-pack-quantized";
    absl::Span<const DataType> scale_types = kFloatTypes;
    if (format == "pack-quantized") {
      RETURN_IF_ERROR(AddPackedCodes(layer, settings, weights, records));
    } else if (is_nvfp4 || format == "mxfp4-pack-quantized") {
      static constexpr DataType kNvfp4Scale[] = {DATA_TYPE_F8_E4M3};
      format_ = kFp4Format;
      scale_types = kExponentTypes;
      if (is_nvfp4) scale_types = kNvfp4Scale;
      RETURN_IF_ERROR(layer.AddRowCodes(format_, {DATA_TYPE_U8}));
    } else if (format == "int-quantized" || format == "float-quantized" ||
               format == "naive-quantized" || format == "mxfp8-quantized") {
      if (format == "mxfp8-quantized") scale_types = kExponentTypes;
      RETURN_IF_ERROR(layer.AddRowCodes({}, {DATA_TYPE_I8, DATA_TYPE_F8_E4M3}));
    } else {
      return Undecodable("the compressed-tensors format ", Quote(format),
                         " is not supported");
    }
    RETURN_IF_ERROR(layer.AddGrid(layer.Own("_scale"), "weight_scale",
                                  scale_types, rows, columns));
    std::vector<Encoding::Part>& parts = layer.encoding.parts;
    if (is_nvfp4) {
      global_ = parts.size();
      RETURN_IF_ERROR(layer.AddGrid(layer.Own("_global_scale"),
                                    "weight_global_scale", kFloatTypes, 0, 0));
    }
    ASSIGN_OR_RETURN(const bool symmetric, weights.Flag("symmetric", true));
    if (!symmetric || layer.Own("_zero_point") != nullptr) {
      zeros_ = parts.size();
      RETURN_IF_ERROR(AddZeroPoints(layer, rows, columns));
    }
    if (const NamedTensor* const index = layer.Own("_g_idx")) {
      RETURN_IF_ERROR(AddGroupIndex(layer, *index, columns));
    } else if (ShufflesGroups(weights)) {
      return Undecodable(
          "it has no weight_g_idx beside it, which an actorder "
          "of 'group' needs");
    }
    if (check_.has_value()) {
      RETURN_IF_ERROR(layer.AddWhole(layer.Own("_shape"), "weight_shape",
                                     Role::kShape, kIndexTypes));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<LazyTensor> operator()(const Encoding& cut) const {
    ASSIGN_OR_RETURN(RowCodes weight, CodesAndScales(cut, format_));
    weight.check = check_;
    weight.divides_by_global = true;
    if (global_ != 0) {
      ASSIGN_OR_RETURN(weight.global_scale,
                       Grid::Of(cut.parts[global_], cut.shape));
    }
    if (zeros_ != 0) {
      ASSIGN_OR_RETURN(weight.zeros, ZeroPoints(cut));
    }
    if (index_ != 0) {
      // The grids are taken as they are stored, whatever columns are left.
      weight.group_index = cut.parts[index_].tensor;
      ASSIGN_OR_RETURN(LazyTensor scales,
                       cut.parts[1].tensor.Cast(DATA_TYPE_F32));
      weight.scales = Grid{std::move(scales), 1, 1};
    }
    return weight.Decode();
  }

 private:
  absl::Status AddPackedCodes(Layer& layer, const Settings& settings,
                              const Settings& weights, ShapeRecords& records) {
    ASSIGN_OR_RETURN(const int64_t bits, weights.Integer("num_bits"));
    ASSIGN_OR_RETURN(const std::string type, weights.Text("type", "int"));
    if (bits < 1 || bits > 8 || type != "int") {
      return Undecodable("packed codes of the type ", Quote(type), " and ",
                         bits, " bits are not supported");
    }
    layer.encoding.variant = absl::StrCat(bits, " bits");
    const NamedTensor* const record = layer.Own("_shape");
    const LazyTensor& codes = *layer.codes().tensor;
    if (record == nullptr || codes.rank() < 2 ||
        record->tensor->shape() != Shape{codes.rank()} ||
        !IsInteger(record->tensor->dtype())) {
      return Undecodable(
          "it has no weight_shape beside it with an extent for each axis");
    }
    NamedTensor wide = {.name = record->name};
    ASSIGN_OR_RETURN(wide.tensor, record->tensor->Cast(DATA_TYPE_I64));
    ASSIGN_OR_RETURN(const std::string bytes, records.Read(layer, wide));
    Shape shape(codes.rank());
    std::memcpy(shape.data(), bytes.data(), bytes.size());
    if (!ElementCount(shape).ok() ||
        !std::equal(shape.begin(), shape.end() - 1, codes.shape().begin())) {
      return Undecodable("its weight_shape ", ShapeText(shape),
                         " does not suit codes of ", ShapeText(codes.shape()));
    }
    ASSIGN_OR_RETURN(
        check_,
        ReadLater(*wide.tensor, "shape " + ShapeText(shape),
                  [bytes](absl::string_view own) -> absl::StatusOr<float> {
                    if (own == bytes) return 0.0F;
                    return Undecodable(
                        "its weight_shape differs from that of the layers like "
                        "it; read it under a top-level key");
                  }));
    format_ = {CodeFormat::kOffset, {.bits = static_cast<int>(bits)}};
    ASSIGN_OR_RETURN(format_.layout.pads_words,
                     PadsWords(settings, format_.layout.bits, shape.back(),
                               codes.shape().back()));
    return layer.AddRowCodes(format_, {DATA_TYPE_I32}, shape.back());
  }

  absl::Status AddZeroPoints(Layer& layer, int64_t rows, int64_t columns) {
    const NamedTensor* const zeros = layer.Own("_zero_point");
    packs_zeros_ = format_.meaning == CodeFormat::kOffset && rows == 1 &&
                   zeros != nullptr && zeros->tensor->dtype() == DATA_TYPE_I32;
    if (!packs_zeros_) {
      return layer.AddGrid(zeros, "weight_zero_point",
                           {DATA_TYPE_I8, DATA_TYPE_F8_E4M3}, rows, columns);
    }
    if (layer.encoding.shape.size() != 2) {
      return Undecodable("packed zero points are supported only for matrices");
    }
    return layer.Add(zeros, "weight_zero_point", Role::kFactors,
                     {DATA_TYPE_I32},
                     {format_.Along(0, DATA_TYPE_I32),
                      columns == 0 ? Axis{} : SharedBy(1, columns)});
  }

  absl::Status AddGroupIndex(Layer& layer, const NamedTensor& index,
                             int64_t group_size) {
    std::vector<Encoding::Part>& parts = layer.encoding.parts;
    if (layer.encoding.shape.size() != 2 || group_size == 0 || global_ != 0 ||
        parts[1].axes[0] != SharedBy(0, 1) ||
        parts[1].tensor.dtype() == DATA_TYPE_U8) {
      return Undecodable(
          "weight_g_idx is supported only for a matrix with plain groups");
    }
    // Decoding holds a whole row of scales.
    if (parts[1].tensor.shape()[1] > Computation::kMostTileElements) {
      return Undecodable("weight_g_idx is supported for up to ",
                         Computation::kMostTileElements, " groups");
    }
    // A cut of the columns may need any of the groups.
    for (size_t i = 1; i < parts.size(); ++i) parts[i].axes[1] = {};
    index_ = parts.size();
    return layer.Add(&index, "weight_g_idx", Role::kGroupIndex, kIndexTypes,
                     {{.weight_axis = 1}});
  }

  absl::StatusOr<Grid> ZeroPoints(const Encoding& cut) const {
    Encoding::Part zeros = cut.parts[zeros_];
    if (packs_zeros_) {
      // They are packed down the columns.
      RowCodes packed{.codes = zeros.tensor,
                      .format = format_,
                      .shape = {zeros.tensor.shape()[1], cut.shape[0]}};
      ASSIGN_OR_RETURN(packed.codes, zeros.tensor.Permute({1, 0}));
      ASSIGN_OR_RETURN(zeros.tensor, packed.Decode());
      ASSIGN_OR_RETURN(zeros.tensor, zeros.tensor.Permute({1, 0}));
      zeros.axes[0] = SharedBy(0, 1);
    }
    if (index_ == 0) return Grid::Of(zeros, cut.shape);
    ASSIGN_OR_RETURN(LazyTensor values, zeros.tensor.Cast(DATA_TYPE_F32));
    return Grid{std::move(values), 1, 1};
  }

  CodeFormat format_;
  bool packs_zeros_ = false;
  // The places of optional parts, or 0.
  size_t global_ = 0;
  size_t zeros_ = 0;
  size_t index_ = 0;
  std::optional<LazyTensor> check_;
};

}  // namespace

absl::StatusOr<Recognizer> CompressedTensorsRecognizer(const Settings& settings,
                                                       ShapeRecords& records) {
  if (!settings.Child("transform_config").empty()) {
    return Undecodable(
        "the config has a transform_config, so the weights may be rotated and "
        "only compressed-tensors can run them");
  }
  ASSIGN_OR_RETURN(const std::string sparsity,
                   settings.Child("sparsity_config").Text("format", "dense"));
  if (sparsity != "dense") {
    return Undecodable("the sparse format ", Quote(sparsity),
                       " is not supported");
  }
  const auto groups = std::make_shared<ConfigGroups>();
  RETURN_IF_ERROR(groups->Load(settings));
  return [&settings, &records, groups](Layer& layer) -> absl::Status {
    ASSIGN_OR_RETURN(const ConfigGroup* const group,
                     groups->Of(layer.module()));
    CompressedWeight weight;
    RETURN_IF_ERROR(weight.Recognize(layer, settings, *group, records));
    layer.encoding.decode = std::move(weight);
    return absl::OkStatus();
  };
}

}  // namespace loadstone::quantized
