#ifndef LOADSTONE_CORE_VALUES_ORIGINS_H_
#define LOADSTONE_CORE_VALUES_ORIGINS_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/values/scan.h"
#include "core/view/view.h"
#include "loadstone/v1/values.pb.h"

namespace loadstone::values {

// Searches `a` for the bytes of each tensor of `b` that `diffs` lists as
// missing or different, and sets that entry's `origin` or `reordered_from`.
absl::Status FindOrigins(const ResolvedView& a, const ResolvedView& b,
                         absl::Span<v1::TensorDiff> diffs, Scan& scan);

}  // namespace loadstone::values

#endif  // LOADSTONE_CORE_VALUES_ORIGINS_H_
