// The schemes whose codes are FP8 or FP4, other than compressed-tensors' and
// MLX's.

#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/base/text.h"
#include "core/formats/quantized/schemes.h"
#include "core/tensor/quantized/regroup.h"

namespace loadstone::quantized {
namespace {

using BlockSize = std::pair<int64_t, int64_t>;

const NamedTensor* FindFp8Scale(const Layer& layer) {
  for (const NamedTensor* scale :
       {layer.Own("_scale_inv"), layer.Own("_scale"), layer.Sibling("scale"),
        layer.Sibling("qscale_weight"), layer.Sibling("scale_weight")}) {
    if (scale != nullptr) return scale;
  }
  return nullptr;
}

// Whether `scale` has one element for each matrix of the weight, or each row.
std::optional<BlockSize> PlainGranularity(const Shape& weight, Shape scale) {
  while (!scale.empty() && scale.back() == 1) scale.pop_back();
  if (scale.size() + 2 <= weight.size()) return BlockSize{0, 0};
  if (scale == Shape(weight.begin(), weight.end() - 1)) return BlockSize{1, 0};
  return std::nullopt;
}

absl::Status RecognizeFp8(Layer& layer, std::optional<BlockSize> block) {
  layer.encoding.scheme = "fp8";
  RETURN_IF_ERROR(layer.AddRowCodes({}, kFp8Types));
  const NamedTensor* const scale = FindFp8Scale(layer);
  if (scale != nullptr) {
    const auto plain =
        PlainGranularity(layer.encoding.shape, scale->tensor->shape());
    // A model of blocks may have some layers with a scalar.
    if (!block.has_value() || (scale->tensor->rank() < 2 && plain)) {
      block = plain;
    }
    if (!block.has_value()) {
      return Undecodable(Quote(scale->name), " has the shape ",
                         ShapeText(scale->tensor->shape()),
                         ", and no config gives the size of its blocks; open "
                         "the model with its config.json, and check its "
                         "weight_block_size");
    }
  }
  const auto [rows, columns] = block.value_or(BlockSize());
  RETURN_IF_ERROR(
      layer.AddGrid(scale, "weight_scale_inv", kScaleTypes, rows, columns));
  DecodeByScales(layer.encoding, {});
  return absl::OkStatus();
}

// The experts of DeepSeek V4, whose other layers are FP8.
absl::Status RecognizeFp4Experts(Layer& layer) {
  layer.encoding.scheme = "mxfp4";
  const CodeFormat format =
      layer.codes().tensor->dtype() == DATA_TYPE_F4 ? CodeFormat() : kFp4Format;
  RETURN_IF_ERROR(layer.AddRowCodes(format, {DATA_TYPE_I8, DATA_TYPE_F4}));
  RETURN_IF_ERROR(
      layer.AddGrid(FindFp8Scale(layer), "scale", kScaleTypes, 1, 32));
  DecodeByScales(layer.encoding, format);
  return absl::OkStatus();
}

// E2M1, but that ModelOpt decodes the code 8 as a positive zero.
const LazyTensor& ModelOptCodeBook() {
  static constexpr float kValues[] = {0, 0.5,  1,  1.5,  2,  3,  4,  6,
                                      0, -0.5, -1, -1.5, -2, -3, -4, -6};
  static const LazyTensor& book = *new LazyTensor(*LazyTensor::FromBytes(
      std::string(reinterpret_cast<const char*>(kValues), sizeof(kValues)),
      DATA_TYPE_F32, {16}));
  return book;
}

absl::Status RecognizeModelOptNvfp4(Layer& layer) {
  layer.encoding.scheme = "modelopt:nvfp4";
  RETURN_IF_ERROR(layer.AddRowCodes(kFp4Format, {DATA_TYPE_U8}));
  RETURN_IF_ERROR(layer.AddGrid(layer.Own("_scale"), "weight_scale",
                                {DATA_TYPE_F8_E4M3}, 1, 16));
  RETURN_IF_ERROR(layer.AddGrid(layer.Own("_scale_2"), "weight_scale_2",
                                kFloatTypes, 0, 0));
  layer.encoding.decode =
      [](const Encoding& cut) -> absl::StatusOr<LazyTensor> {
    ASSIGN_OR_RETURN(RowCodes weight, CodesAndScales(cut, kFp4Format));
    weight.code_book = ModelOptCodeBook();
    ASSIGN_OR_RETURN(weight.global_scale, Grid::Of(cut.parts[2], cut.shape));
    return weight.Decode();
  };
  return absl::OkStatus();
}

absl::Status RecognizeModelOpt(Layer& layer, const Settings& settings) {
  ASSIGN_OR_RETURN(const std::string algorithm, settings.Text("quant_algo"));
  if (algorithm == "nvfp4" || algorithm == "w4a16_nvfp4") {
    return RecognizeModelOptNvfp4(layer);
  }
  if (algorithm == "fp8" || algorithm == "fp8_per_channel_per_token") {
    return RecognizeFp8(layer, std::nullopt);
  }
  return Undecodable("ModelOpt's algorithm ", Quote(algorithm),
                     " is not supported; NVFP4 and FP8 are");
}

}  // namespace

absl::StatusOr<Recognizer> Fp8Recognizer(const Settings& settings) {
  std::optional<BlockSize> block;
  if (settings.Has("weight_block_size")) {
    ASSIGN_OR_RETURN(block, settings.Sizes("weight_block_size"));
  }
  return [block, has_config = settings.exists()](Layer& layer) {
    const DataType dtype = layer.codes().tensor->dtype();
    return has_config && (dtype == DATA_TYPE_I8 || dtype == DATA_TYPE_F4)
               ? RecognizeFp4Experts(layer)
               : RecognizeFp8(layer, block);
  };
}

absl::StatusOr<Recognizer> ModelOptRecognizer(const Settings& settings) {
  absl::flat_hash_map<absl::string_view, Settings> layers;
  settings.Child("quantized_layers")
      .ForEach([&](absl::string_view module, simdjson::dom::element value) {
        layers[module] = Settings(value);
      });
  return [&settings, layers = std::move(layers)](Layer& layer) {
    const auto own = layers.find(layer.module());
    return RecognizeModelOpt(layer,
                             own == layers.end() ? settings : own->second);
  };
}

absl::Status RecognizeMxfp4(Layer& layer) {
  Encoding& encoding = layer.encoding;
  encoding.scheme = "mxfp4";
  const Shape& stored = layer.codes().tensor->shape();
  if (!layer.IsNamed("_blocks") || stored.size() != 4 || stored[3] != 16) {
    return Undecodable("its codes have the shape ", ShapeText(stored),
                       ", where MXFP4 has X_blocks of [experts, rows, blocks, "
                       "16]");
  }
  encoding.shape = {stored[0], stored[1], stored[2] * 32};
  RETURN_IF_ERROR(
      layer.AddWhole(&layer.codes(), "codes", Role::kCodes, {DATA_TYPE_U8}));
  encoding.parts[0].axes = {{0}, {1}, {2, 32, 1}, {}};
  RETURN_IF_ERROR(
      layer.AddGrid(layer.Own("_scales"), "X_scales", kExponentTypes, 1, 32));
  DecodeByScales(encoding, kFp4Format);
  // The plain model holds each expert as [inputs, outputs].
  encoding = TransposeEncoding(std::move(encoding));
  return absl::OkStatus();
}

}  // namespace loadstone::quantized
