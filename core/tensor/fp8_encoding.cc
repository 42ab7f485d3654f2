#include "core/tensor/fp8_encoding.h"

#include <utility>

#include "core/base/status.h"
#include "core/tensor/quantized/row_codes.h"

namespace loadstone {

Encoding Fp8Encoding(std::string codes_name, LazyTensor codes,
                     std::string scales_name, LazyTensor scales,
                     int64_t block_rows, int64_t block_columns) {
  const auto shared_by = [](int axis, int64_t block) {
    return block == 0 ? Encoding::Axis{} : Encoding::Axis{axis, block, 1, true};
  };
  Encoding encoding{.scheme = "fp8", .shape = codes.shape()};
  if (codes_name.ends_with("weight")) {
    encoding.codes_suffix = encoding.plain_suffix = "weight";
  }
  encoding.parts.push_back({std::move(codes_name),
                            std::move(codes),
                            Encoding::Role::kCodes,
                            {{.weight_axis = 0}, {.weight_axis = 1}}});
  encoding.parts.push_back(
      {std::move(scales_name),
       std::move(scales),
       Encoding::Role::kFactors,
       {shared_by(0, block_rows), shared_by(1, block_columns)}});
  encoding.decode = [](const Encoding& cut) -> absl::StatusOr<LazyTensor> {
    RowCodes weight{.codes = cut.codes(), .shape = cut.shape};
    ASSIGN_OR_RETURN(weight.scales, Grid::Of(cut.parts[1], cut.shape));
    return weight.Decode();
  };
  return encoding;
}

}  // namespace loadstone
