#ifndef LOADSTONE_CORE_VALUES_STATS_H_
#define LOADSTONE_CORE_VALUES_STATS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/values/scan.h"
#include "core/view/view.h"
#include "loadstone/v1/values.pb.h"

namespace loadstone::values {

// Gives `take` the statistics of each of the view's tensors, in order.
absl::Status ComputeStats(
    const ResolvedView& view, uint32_t histogram_bins, Scan& scan,
    absl::FunctionRef<absl::Status(v1::TensorStats)> take);

}  // namespace loadstone::values

#endif  // LOADSTONE_CORE_VALUES_STATS_H_
