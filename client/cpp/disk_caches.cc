// The calls on the disk cache. Each replica has its own, so they go to a server
// at every address.

#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "client/cpp/cluster.h"
#include "client/cpp/progress.h"
#include "core/base/status.h"
#include "loadstone/client.h"

namespace loadstone::client {
namespace {

// Runs `work` at each endpoint that has the model, and fails if none has.
absl::Status AtEachWithModel(Cluster& cluster, const CallOptions& call,
                             Cluster::Work work) {
  size_t first = 0;
  // A search comes first, so that a mistyped name fails as in any other call.
  RETURN_IF_ERROR(cluster.Retry({.sticky = true}, call, [&](Attempt& attempt) {
    first = attempt.endpoint;
    return work(attempt);
  }));
  for (size_t endpoint = 0; endpoint < cluster.endpoint_count(); ++endpoint) {
    if (endpoint == first) continue;
    const absl::Status status =
        cluster.Retry({.sticky = true, .endpoint = endpoint}, call, work);
    // Reads will skip a replica that lacks the model too.
    if (!HasReason(status, reason::kModelNotFound)) RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

// Has each endpoint fetch a model, and returns the last report.
template <typename Report, typename Request>
absl::StatusOr<Report> FetchAtEach(Cluster& cluster, absl::string_view method,
                                   absl::string_view model,
                                   const v1::View& view,
                                   const CallOptions& call) {
  Request request;
  request.set_model(std::string(model));
  *request.mutable_view() = view;
  Report last;
  // The bytes that each endpoint has reported.
  std::vector<uint64_t> furthest(cluster.endpoint_count());
  const auto work = [&](Attempt& attempt) {
    return CallStreaming(
        attempt, method, request, [&](grpc::ByteBuffer& bytes) {
          RETURN_IF_ERROR(Parse(bytes, last));
          if constexpr (requires { last.resolved_model(); }) {
            if (!last.resolved_model().empty())
              request.set_model(last.resolved_model());
          }
          if (last.done_bytes() > furthest[attempt.endpoint]) {
            furthest[attempt.endpoint] = last.done_bytes();
            attempt.progressed = true;
          }
          ReportProgress(call, absl::c_accumulate(furthest, uint64_t{0}),
                         furthest.size() * last.total_bytes());
          return absl::OkStatus();
        });
  };
  RETURN_IF_ERROR(AtEachWithModel(cluster, call, work));
  return last;
}

template <typename Request>
Request VersionRequest(absl::string_view model, absl::string_view version) {
  Request request;
  request.set_model(std::string(model));
  request.set_version(std::string(version));
  return request;
}

absl::Status ListWholeCache(Attempt& attempt, absl::string_view prefix,
                            v1::ListCachedModelsResponse& all) {
  v1::ListCachedModelsRequest request;
  request.set_prefix(std::string(prefix));
  all.Clear();
  do {
    v1::ListCachedModelsResponse page;
    RETURN_IF_ERROR(CallUnary(attempt, "ListCachedModels", request, page));
    request.set_page_token(page.next_page_token());
    all.MergeFrom(page);
  } while (!request.page_token().empty());
  all.clear_next_page_token();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::PrefetchModelResponse> Client::Prefetch(
    absl::string_view model, const v1::View& view,
    const CallOptions& call) const {
  return FetchAtEach<v1::PrefetchModelResponse, v1::PrefetchModelRequest>(
      *cluster_, "PrefetchModel", model, view, call);
}

absl::StatusOr<std::vector<ReplicaCache>> Client::ListCachedModels(
    absl::string_view prefix, const CallOptions& call) const {
  std::vector<ReplicaCache> caches(cluster_->endpoint_count());
  for (size_t i = 0; i < caches.size(); ++i) {
    caches[i].address = cluster_->address(i);
    RETURN_IF_ERROR(cluster_->Retry(
        {.sticky = true, .endpoint = i}, call, [&](Attempt& attempt) {
          return ListWholeCache(attempt, prefix, caches[i].contents);
        }));
  }
  return caches;
}

absl::StatusOr<uint64_t> Client::EvictCachedModel(
    absl::string_view model, absl::string_view version,
    const CallOptions& call) const {
  const auto request =
      VersionRequest<v1::EvictCachedModelRequest>(model, version);
  uint64_t freed_bytes = 0;
  RETURN_IF_ERROR(AtEachWithModel(*cluster_, call, [&](Attempt& attempt) {
    v1::EvictCachedModelResponse response;
    RETURN_IF_ERROR(CallUnary(attempt, "EvictCachedModel", request, response));
    freed_bytes += response.freed_bytes();
    return absl::OkStatus();
  }));
  return freed_bytes;
}

absl::StatusOr<v1::PinModelResponse> Client::PinModel(
    absl::string_view model, const v1::View& view,
    const CallOptions& call) const {
  return FetchAtEach<v1::PinModelResponse, v1::PinModelRequest>(
      *cluster_, "PinModel", model, view, call);
}

absl::Status Client::UnpinModel(absl::string_view model,
                                absl::string_view version,
                                const CallOptions& call) const {
  const auto request = VersionRequest<v1::UnpinModelRequest>(model, version);
  return AtEachWithModel(*cluster_, call, [&](Attempt& attempt) {
    v1::UnpinModelResponse response;
    return CallUnary(attempt, "UnpinModel", request, response);
  });
}

}  // namespace loadstone::client
