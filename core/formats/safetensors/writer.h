#ifndef LOADSTONE_CORE_FORMATS_SAFETENSORS_WRITER_H_
#define LOADSTONE_CORE_FORMATS_SAFETENSORS_WRITER_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/named_tensor.h"
#include "core/tensor/output_file.h"

namespace loadstone {

// Lays out a safetensors file, touching no data. Wider types come first, so
// that every tensor is aligned. Names must differ.
//
// TENSOR_UNSUPPORTED: one of `tensors` has no data.
// EXPORT_UNSUPPORTED: the format cannot hold a type or a name, or its readers
// would refuse the file for its size.
absl::StatusOr<OutputFile> WriteSafetensors(
    std::string path, absl::Span<const NamedTensor> tensors,
    const std::map<std::string, std::string>& metadata);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_SAFETENSORS_WRITER_H_
