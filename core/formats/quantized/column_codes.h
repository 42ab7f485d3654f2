#ifndef LOADSTONE_CORE_FORMATS_QUANTIZED_COLUMN_CODES_H_
#define LOADSTONE_CORE_FORMATS_QUANTIZED_COLUMN_CODES_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/tensor/encoding.h"

namespace loadstone::quantized {

// The decoder of GPTQ and AWQ, which store a weight of [outputs, inputs] as its
// transpose. The parts are qweight, scales, qzeros and perhaps g_idx.
struct ColumnCodes {
  enum Packing {
    // qweight is packed down its columns, and qzeros holds each zero less one.
    kGptq,
    // The same, but with the zeros themselves.
    kGptqV2,
    // Both are packed along their rows, with the codes of a word interleaved.
    kAwq,
  };

  absl::StatusOr<LazyTensor> operator()(const Encoding& encoding) const;

  Packing packing;
  int bits;
};

}  // namespace loadstone::quantized

#endif  // LOADSTONE_CORE_FORMATS_QUANTIZED_COLUMN_CODES_H_
