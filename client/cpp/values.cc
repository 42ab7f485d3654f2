// The calls in which the server looks at tensors' values.

#include <cstdint>
#include <string>

#include "client/cpp/cluster.h"
#include "client/cpp/progress.h"
#include "core/base/status.h"
#include "loadstone/client.h"

namespace loadstone::client {
namespace {

// Merges a stream of reports. One that is cut off starts again.
template <typename Response>
absl::StatusOr<Response> MergeReports(Cluster& cluster,
                                      absl::string_view method,
                                      const google::protobuf::Message& request,
                                      const CallOptions& call) {
  Response whole;
  uint64_t furthest = 0;
  RETURN_IF_ERROR(cluster.Retry({}, call, [&](Attempt& attempt) {
    whole.Clear();
    return CallStreaming(
        attempt, method, request, [&](grpc::ByteBuffer& bytes) {
          Response report;
          RETURN_IF_ERROR(Parse(bytes, report));
          whole.MergeFrom(report);
          if (whole.done_bytes() > furthest) {
            furthest = whole.done_bytes();
            attempt.progressed = true;
          }
          ReportProgress(call, whole.done_bytes(), whole.total_bytes());
          return absl::OkStatus();
        });
  }));
  return whole;
}

}  // namespace

absl::StatusOr<v1::GetStatsResponse> Client::GetStats(
    absl::string_view model, const v1::View& view, uint32_t histogram_bins,
    const CallOptions& call) const {
  v1::GetStatsRequest request;
  request.set_model(std::string(model));
  *request.mutable_view() = view;
  request.set_histogram_bins(histogram_bins);
  return MergeReports<v1::GetStatsResponse>(*cluster_, "GetStats", request,
                                            call);
}

absl::StatusOr<v1::DiffModelsResponse> Client::Diff(
    const v1::DiffModelsRequest& request, const CallOptions& call) const {
  return MergeReports<v1::DiffModelsResponse>(*cluster_, "DiffModels", request,
                                              call);
}

}  // namespace loadstone::client
