#ifndef LOADSTONE_CORE_FORMATS_BURNPACK_WRITER_H_
#define LOADSTONE_CORE_FORMATS_BURNPACK_WRITER_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/named_tensor.h"
#include "core/tensor/output_file.h"

namespace loadstone {

// Lays out a Burnpack file as Burn 0.21 reads it, touching no data. Tensors
// keep their parameter ids. Names must differ.
//
// TENSOR_UNSUPPORTED: one of `tensors` has no data.
// EXPORT_UNSUPPORTED: the format cannot hold a type or a name, or its readers
// would refuse the file for its size.
absl::StatusOr<OutputFile> WriteBurnpack(
    std::string path, absl::Span<const NamedTensor> tensors,
    const std::map<std::string, std::string>& metadata);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_BURNPACK_WRITER_H_
