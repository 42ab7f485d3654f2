#include "server/request/read_plan.h"

#include <algorithm>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {
namespace {

using Plan = std::vector<PlannedRead>;

uint64_t SizeOf(const ResolvedView& view, size_t tensor) {
  return view.tensors()[tensor].tensor->size_bytes();
}

absl::StatusOr<Plan> RequestedReads(const ResolvedView& view,
                                    const v1::ReadTensorsRequest& request) {
  Plan plan;
  plan.reserve(request.tensors().empty() ? view.tensors().size()
                                         : request.tensors_size());
  if (request.tensors().empty()) {
    RETURN_IF_ERROR(view.CheckAllSupported());
    for (size_t i = 0; i < view.tensors().size(); ++i)
      plan.push_back({i, 0, SizeOf(view, i)});
  }
  for (const v1::ReadTensorsRequest::Range& range : request.tensors()) {
    // Clients mostly ask in manifest order, which spares the search.
    size_t tensor = plan.empty() ? 0 : plan.back().tensor + 1;
    if (tensor == view.tensors().size() ||
        view.tensors()[tensor].name != range.name()) {
      ASSIGN_OR_RETURN(tensor, view.Find(range.name()));
    }
    const uint64_t size = SizeOf(view, tensor);
    if (!RangeFits(range.offset(), range.length(), size)) {
      return Error(reason::kRangeOutOfBounds, "the tensor ",
                   Quote(range.name()), " has ", size,
                   " bytes, so there are no ", range.length(), " at offset ",
                   range.offset(), "; keep the range within its size_bytes");
    }
    plan.push_back(
        {tensor, range.offset(),
         range.has_length() ? range.offset() + range.length() : size});
  }
  return plan;
}

// Drops the data of each alias whose original the stream sends whole. Other
// aliases keep their data.
void EmptyAliases(const ResolvedView& view, Plan& plan) {
  std::vector<bool> sent_whole(view.tensors().size());
  for (const PlannedRead& read : plan) {
    if (read.end - read.begin == SizeOf(view, read.tensor))
      sent_whole[read.tensor] = true;
  }
  for (PlannedRead& read : plan) {
    const size_t original = view.OriginalOf(read.tensor);
    if (original != read.tensor && sent_whole[original]) read.end = read.begin;
  }
}

absl::Status SkipTo(const ResolvedView& view,
                    const v1::ReadTensorsRequest::Position& position,
                    Plan& plan) {
  ASSIGN_OR_RETURN(const size_t tensor, view.Find(position.name()));
  const auto reaches = [&](const PlannedRead& read) {
    return read.tensor == tensor && position.offset() <= read.end;
  };
  auto first = absl::c_find_if(plan, [&](const PlannedRead& read) {
    return reaches(read) && read.begin <= position.offset();
  });
  if (first == plan.end()) first = absl::c_find_if(plan, reaches);
  if (first == plan.end()) {
    return Error(reason::kRangeOutOfBounds, "resume_from names offset ",
                 position.offset(), " of ", Quote(position.name()),
                 ", which this stream does not have; give the end of the last "
                 "chunk received");
  }
  first->begin = std::max(first->begin, position.offset());
  plan.erase(plan.begin(), first);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Plan> PlanReads(const ResolvedView& view,
                               const v1::ReadTensorsRequest& request) {
  RETURN_IF_ERROR(view.CheckFits());
  ASSIGN_OR_RETURN(Plan plan, RequestedReads(view, request));
  if (request.skip_aliases()) EmptyAliases(view, plan);
  // An empty position is the start, unless a tensor has the empty name.
  const auto& position = request.resume_from();
  if (!position.name().empty() || position.offset() > 0 ||
      (request.has_resume_from() && view.Find("").ok())) {
    RETURN_IF_ERROR(SkipTo(view, position, plan));
  }
  return plan;
}

}  // namespace loadstone
