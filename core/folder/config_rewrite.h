#ifndef LOADSTONE_CORE_FOLDER_CONFIG_REWRITE_H_
#define LOADSTONE_CORE_FOLDER_CONFIG_REWRITE_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/tensor/data_type.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// The type that a config should state for `tensors`: of the floating-point
// types that a model can be built in, the one with the most elements.
std::optional<DataType> MainFloatType(absl::Span<const NamedTensor> tensors);

// The text of a config.json with each `dtype` and `torch_dtype` that names a
// floating-point type set to `dtype`, a result of MainFloatType(). Nested
// configs change too, but a quantisation's does not. A transformers config that
// lacks either key gains it, since its releases differ in which they read.
//
// Every other byte stays as it is. The text is scanned and not parsed, because
// Python writes configs with Infinity and NaN in them, which are not JSON.
std::string SetConfigType(absl::string_view config, DataType dtype);

// The text of a config.json with one more field at its end. `value` is JSON.
// Text that is no object stays as it is.
std::string AppendConfigField(absl::string_view config, absl::string_view key,
                              absl::string_view value);

// The same text without the settings of a quantisation, at any depth.
std::string WithoutQuantization(absl::string_view config);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FOLDER_CONFIG_REWRITE_H_
