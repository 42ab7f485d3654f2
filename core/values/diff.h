#ifndef LOADSTONE_CORE_VALUES_DIFF_H_
#define LOADSTONE_CORE_VALUES_DIFF_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/values/scan.h"
#include "core/view/view.h"
#include "loadstone/v1/values.pb.h"

namespace loadstone::values {

// DiffModelsResponse defines the fields.
struct ModelDiff {
  std::vector<v1::TensorDiff> tensors;
  std::vector<v1::Step> steps;
  bool agree = true;
  uint64_t equal_count = 0;
  uint64_t unexplained_count = 0;
};

// Compares two views by the tolerances and options in `request`.
absl::StatusOr<ModelDiff> DiffViews(const ResolvedView& a,
                                    const ResolvedView& b,
                                    const v1::DiffModelsRequest& request,
                                    Scan& scan);

}  // namespace loadstone::values

#endif  // LOADSTONE_CORE_VALUES_DIFF_H_
