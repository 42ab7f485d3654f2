#ifndef LOADSTONE_SERVER_REQUEST_READ_PLAN_H_
#define LOADSTONE_SERVER_REQUEST_READ_PLAN_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/view/view.h"
#include "loadstone/v1/model_service.pb.h"

namespace loadstone {

// The bytes [begin, end) of the view's tensor number `tensor`.
struct PlannedRead {
  size_t tensor;
  uint64_t begin;
  uint64_t end;
};

// What a ReadTensors call sends, in order. Finds every fault in the request
// before any byte is sent.
absl::StatusOr<std::vector<PlannedRead>> PlanReads(
    const ResolvedView& view, const v1::ReadTensorsRequest& request);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_REQUEST_READ_PLAN_H_
