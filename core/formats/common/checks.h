#ifndef LOADSTONE_CORE_FORMATS_COMMON_CHECKS_H_
#define LOADSTONE_CORE_FORMATS_COMMON_CHECKS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/base/status.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// The two ways in which a file is bad, each with its remedy.
template <typename... Parts>
absl::Status Malformed(const Parts&... cause) {
  return Error(reason::kFileMalformed, cause...,
               "; the file is damaged: download or save it again");
}

template <typename... Parts>
absl::Status Truncated(const Parts&... cause) {
  return Error(reason::kFileTruncated, "the file is truncated: ", cause...,
               "; download or copy it again");
}

// Puts the tensor's name before the message.
absl::Status InTensor(const absl::Status& status, absl::string_view name);

// Holds the tensors of one model to the limits on their count and their names.
class TensorTally {
 public:
  explicit TensorTally(const Context& context) : context_(context) {}

  // Also fails once the caller has left.
  absl::Status Add(absl::string_view name);

 private:
  const Context& context_;
  uint64_t count_ = 0;
  uint64_t name_bytes_ = 0;
};

// The first name that an earlier tensor has too, or null.
const std::string* FindRepeatedName(absl::Span<const NamedTensor> tensors);

// TENSOR_UNSUPPORTED unless every tensor has data.
absl::Status CheckExportable(absl::Span<const NamedTensor> tensors);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_CHECKS_H_
