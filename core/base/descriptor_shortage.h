#ifndef LOADSTONE_CORE_BASE_DESCRIPTOR_SHORTAGE_H_
#define LOADSTONE_CORE_BASE_DESCRIPTOR_SHORTAGE_H_

#include "absl/status/status.h"

namespace loadstone {

inline constexpr char kDescriptorShortagePayload[] = "loadstone/descriptors";

// Whether `status` is the SystemError() of a call that could get no descriptor.
inline bool IsDescriptorShortage(const absl::Status& status) {
  return status.GetPayload(kDescriptorShortagePayload).has_value();
}

}  // namespace loadstone

#endif  // LOADSTONE_CORE_BASE_DESCRIPTOR_SHORTAGE_H_
