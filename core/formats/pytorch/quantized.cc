#include "core/formats/pytorch/quantized.h"

#include <cstring>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/formats/pytorch/storage.h"
#include "core/tensor/computation.h"

namespace loadstone::pytorch {
namespace {

// What follows a module's name in that of its weight: a Linear keeps the weight
// and the bias in a tuple, an Embedding packs the weight alone, and a
// convolution has the usual names.
constexpr absl::string_view kPackedWeight = "_packed_params._packed_params.0";
constexpr absl::string_view kPackedBias = "_packed_params._packed_params.1";
constexpr absl::string_view kWeightEndings[] = {
    kPackedWeight, "_packed_params._packed_weight", "weight"};

// Its inputs are F64 codes, scales and zero points, all of one shape.
class AffineDecoder : public Computation {
 public:
  AffineDecoder(Description description, bool in_double)
      : Computation(std::move(description)), in_double_(in_double) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    const int64_t length = description().columns;
    ASSIGN_OR_RETURN(const double* const codes,
                     memory.Read<double>(input(0), length, tile));
    ASSIGN_OR_RETURN(const double* const scales,
                     memory.Read<double>(input(1), length, tile));
    ASSIGN_OR_RETURN(const double* const zeros,
                     memory.Read<double>(input(2), length, tile));
    for (int64_t i = 0; i < tile.element_count(); ++i) {
      const double centered = codes[i] - zeros[i];
      const float value = in_double_ ? static_cast<float>(centered * scales[i])
                                     : static_cast<float>(centered) *
                                           static_cast<float>(scales[i]);
      std::memcpy(out + i * sizeof(value), &value, sizeof(value));
    }
    return absl::OkStatus();
  }

 private:
  const bool in_double_;
};

absl::StatusOr<LazyTensor> DecodeAffine(const Encoding& encoding,
                                        std::optional<int64_t> axis) {
  // Only channels with integer zero points does torch compute in F64.
  const bool in_double =
      axis.has_value() && IsInteger(encoding.parts[2].tensor.dtype());
  Computation::Description matrix{
      .formula = absl::StrCat("torch affine ", in_double),
      .rows = 1,
      .columns = encoding.codes().element_count()};
  std::vector<int64_t> strides(encoding.shape.size(), 0);
  if (axis.has_value()) strides[*axis] = 1;
  for (size_t i = 0; i < 3; ++i) {
    ASSIGN_OR_RETURN(LazyTensor input,
                     encoding.parts[i].tensor.Cast(DATA_TYPE_F64));
    if (i > 0) {
      ASSIGN_OR_RETURN(input, input.Strided(encoding.shape, strides, 0));
    }
    matrix.inputs.push_back(std::move(input));
  }
  return LazyTensor::Computed(
      std::make_shared<const AffineDecoder>(std::move(matrix), in_double),
      encoding.shape);
}

}  // namespace

absl::StatusOr<Encoding> AffineEncoding(LazyTensor codes, LazyTensor scales,
                                        LazyTensor zero_points,
                                        std::optional<int64_t> axis) {
  const bool has_axis = axis.has_value() && *axis >= 0 && *axis < codes.rank();
  const Shape wanted = has_axis ? Shape{codes.shape()[*axis]} : Shape{};
  if (has_axis != axis.has_value() || scales.shape() != wanted ||
      zero_points.shape() != wanted || !IsFloat(scales.dtype())) {
    return Unservable("it is quantized with scales that do not suit its shape");
  }
  Encoding encoding{.scheme = has_axis ? "torch:per_channel_affine"
                                       : "torch:per_tensor_affine",
                    .shape = codes.shape()};
  encoding.parts = {{"", std::move(codes)},
                    {"", std::move(scales), Encoding::Role::kFactors},
                    {"", std::move(zero_points), Encoding::Role::kFactors}};
  encoding.decode = [axis](const Encoding& whole) {
    return DecodeAffine(whole, axis);
  };
  return encoding;
}

void AttachEncodings(std::vector<std::pair<size_t, Encoding>> encodings,
                     std::vector<NamedTensor>& tensors) {
  if (encodings.empty()) return;
  absl::flat_hash_map<absl::string_view, const NamedTensor*> served;
  for (const NamedTensor& named : tensors) {
    if (named.tensor.has_value()) served[named.name] = &named;
  }
  for (auto& [position, encoding] : encodings) {
    NamedTensor& weight = tensors[position];
    encoding.parts[0].name = weight.name;
    for (const absl::string_view ending : kWeightEndings) {
      absl::string_view module = weight.name;
      if (!absl::ConsumeSuffix(&module, ending) ||
          !(module.empty() || absl::EndsWith(module, "."))) {
        continue;
      }
      encoding.codes_suffix = std::string(ending);
      encoding.plain_suffix = "weight";
      const auto bias = served.find(absl::StrCat(module, kPackedBias));
      if (bias != served.end() && ending == kPackedWeight) {
        encoding.parts.push_back(
            {bias->second->name, *bias->second->tensor, Encoding::Role::kBias});
      }
      // These two quantise the layer's output, and not its weight.
      const auto scale = served.find(absl::StrCat(module, "scale"));
      const auto zero = served.find(absl::StrCat(module, "zero_point"));
      if (scale == served.end() || zero == served.end()) break;
      for (const NamedTensor* named : {scale->second, zero->second}) {
        encoding.parts.push_back(
            {named->name, *named->tensor, Encoding::Role::kActivationScale});
      }
      break;
    }
    weight.encoding = std::make_shared<const Encoding>(std::move(encoding));
  }
}

}  // namespace loadstone::pytorch
