#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/formats/quantized/schemes.h"

namespace loadstone::quantized {
namespace {

absl::Status RecognizeMlxAffine(Layer& layer, const Settings& settings) {
  ASSIGN_OR_RETURN(const int64_t bits, settings.Integer("bits", 4));
  ASSIGN_OR_RETURN(const int64_t group, settings.Size("group_size", 64));
  if (bits < 2 || bits > 8 || bits == 7) {
    return Undecodable("MLX codes of ", bits,
                       " bits are not supported; 2 to 6 and 8 are");
  }
  layer.encoding.variant = absl::StrCat(bits, " bits");
  const CodeFormat format{CodeFormat::kUnsigned,
                          {.bits = static_cast<int>(bits)}};
  RETURN_IF_ERROR(layer.AddRowCodes(format, {DATA_TYPE_U32}));
  for (const char* name : {"scales", "biases"}) {
    RETURN_IF_ERROR(
        layer.AddGrid(layer.Sibling(name), name, kFloatTypes, 1, group));
  }
  layer.encoding.decode =
      [format](const Encoding& cut) -> absl::StatusOr<LazyTensor> {
    ASSIGN_OR_RETURN(RowCodes weight, CodesAndScales(cut, format));
    ASSIGN_OR_RETURN(weight.biases, Grid::Of(cut.parts[2], cut.shape));
    return weight.Decode();
  };
  return absl::OkStatus();
}

absl::Status RecognizeMlx(Layer& layer, const Settings& settings) {
  ASSIGN_OR_RETURN(const std::string mode, settings.Text("mode", "affine"));
  if (mode != "affine" && mode != "mxfp4" && mode != "nvfp4" &&
      mode != "mxfp8") {
    return Undecodable("MLX's mode ", Quote(mode), " is not supported");
  }
  layer.encoding.scheme = "mlx:" + mode;
  if (mode == "affine") {
    RETURN_IF_ERROR(RecognizeMlxAffine(layer, settings));
  } else {
    const bool is_nvfp4 = mode == "nvfp4";
    const CodeFormat format = mode == "mxfp8"
                                  ? CodeFormat{CodeFormat::kE4M3, {.bits = 8}}
                                  : kFp4Format;
    RETURN_IF_ERROR(layer.AddRowCodes(format, {DATA_TYPE_U32}));
    RETURN_IF_ERROR(layer.AddGrid(layer.Sibling("scales"), "scales",
                                  {DATA_TYPE_U8}, 1, is_nvfp4 ? 16 : 32));
    DecodeByScales(layer.encoding, format,
                   is_nvfp4 ? CodeFormat::kE4M3 : CodeFormat::kE8M0);
  }
  // MLX has no short groups, so one means that the config's bits are wrong.
  const int64_t group = layer.encoding.parts[1].axes.back().block;
  if (layer.encoding.shape.back() % group == 0) return absl::OkStatus();
  return Undecodable("its rows of ", layer.encoding.shape.back(),
                     " codes are not whole groups of ", group,
                     "; check that the config belongs to these weights");
}

}  // namespace

absl::StatusOr<Recognizer> MlxRecognizer(const Settings& settings) {
  // A layer's own settings replace the model's, and do not add to them.
  absl::flat_hash_map<absl::string_view, Settings> layers;
  settings.ForEach([&](absl::string_view module, simdjson::dom::element value) {
    if (value.is_object()) layers[module] = Settings(value);
  });
  return [&settings, layers = std::move(layers)](Layer& layer) {
    const auto own = layers.find(layer.module());
    return RecognizeMlx(layer, own == layers.end() ? settings : own->second);
  };
}

}  // namespace loadstone::quantized
