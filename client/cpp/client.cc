// The calls whose answers are messages. Those that move tensors or files are in
// read.cc, load.cc, upload.cc, download.cc and model_files.cc, and those on the
// disk cache in disk_caches.cc.

#include "loadstone/client.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "client/cpp/cluster.h"
#include "client/cpp/errors.h"
#include "core/base/status.h"
#include "google/protobuf/arena.h"

namespace loadstone::client {
namespace {

template <typename Response, typename Request>
absl::Status MergePages(Cluster& cluster, absl::string_view method,
                        Request request, const CallOptions& call,
                        Response& all) {
  RETURN_IF_ERROR(cluster.Unary(method, request, all, call));
  while (!all.next_page_token().empty()) {
    request.set_page_token(all.next_page_token());
    all.clear_next_page_token();
    if constexpr (requires { all.resolved_model(); }) {
      if (!all.resolved_model().empty())
        request.set_model(all.resolved_model());
    }
    Response page;
    RETURN_IF_ERROR(cluster.Unary(method, request, page, call,
                                  {.lookup = Lookup::kPinned}));
    all.MergeFrom(page);
  }
  return absl::OkStatus();
}

template <typename Response, typename Request>
absl::StatusOr<Response> AllPages(Cluster& cluster, absl::string_view method,
                                  Request request, const CallOptions& call) {
  Response all;
  RETURN_IF_ERROR(MergePages(cluster, method, std::move(request), call, all));
  return all;
}

template <typename Request>
Request ViewRequest(absl::string_view model, const v1::View& view) {
  Request request;
  request.set_model(std::string(model));
  *request.mutable_view() = view;
  return request;
}

// Adds one message of a stream to `whole`. `pieces` gathers the fragments.
absl::Status MergeGraphMessage(grpc::ByteBuffer& bytes, std::string& pieces,
                               v1::GetGraphResponse& whole) {
  v1::GetGraphResponse message;
  RETURN_IF_ERROR(Parse(bytes, message));
  pieces += message.fragment().data();
  const bool last = message.fragment().last();
  message.clear_fragment();
  whole.MergeFrom(message);
  if (last && !whole.MergeFromString(std::exchange(pieces, ""))) {
    return BadAnswer("its fragments make no message");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Client> Client::Connect(absl::string_view addresses,
                                       const ClientOptions& options) {
  ASSIGN_OR_RETURN(auto cluster, Cluster::Create(addresses, options));
  return Client(std::move(cluster));
}

absl::StatusOr<Manifest> Client::GetManifest(absl::string_view model,
                                             const v1::View& view,
                                             const CallOptions& call) const {
  // An arena spares most of the allocations that each tensor would take.
  using google::protobuf::Arena;
  const auto arena = std::make_shared<Arena>();
  auto& contents = *Arena::CreateMessage<v1::GetManifestResponse>(arena.get());
  RETURN_IF_ERROR(MergePages(*cluster_, "GetManifest",
                             ViewRequest<v1::GetManifestRequest>(model, view),
                             call, contents));
  if (contents.tensors_size() != contents.tensor_count()) {
    return BadAnswer("the manifest lacks some of its tensors");
  }
  if (contents.resolved_model().empty()) {
    contents.set_resolved_model(std::string(model));
  }
  Manifest manifest(
      std::shared_ptr<const v1::GetManifestResponse>(arena, &contents));
  manifest.view_ = view;
  return manifest;
}

absl::StatusOr<FileList> Client::ListFiles(absl::string_view model,
                                           const v1::View& view,
                                           uint64_t max_shard_bytes,
                                           const CallOptions& call) const {
  auto request = ViewRequest<v1::ListFilesRequest>(model, view);
  request.set_max_shard_bytes(max_shard_bytes);
  FileList files{.view = view, .max_shard_bytes = max_shard_bytes};
  RETURN_IF_ERROR(
      MergePages(*cluster_, "ListFiles", request, call, files.contents));
  if (files.contents.resolved_model().empty()) {
    files.contents.set_resolved_model(std::string(model));
  }
  return files;
}

absl::StatusOr<v1::GetGraphResponse> Client::GetGraph(
    absl::string_view model, const v1::GraphOptions& options,
    const CallOptions& call, std::vector<std::string>* problems) const {
  v1::GetGraphRequest request;
  request.set_model(std::string(model));
  *request.mutable_options() = options;
  v1::GetGraphResponse whole;
  const absl::Status status = cluster_->Retry({}, call, [&](Attempt& attempt) {
    whole.Clear();
    std::string pieces;
    RETURN_IF_ERROR(CallStreaming(
        attempt, "GetGraph", request, [&](grpc::ByteBuffer& bytes) {
          return MergeGraphMessage(bytes, pieces, whole);
        }));
    return pieces.empty() ? absl::OkStatus() : BadAnswer("it ends early");
  });
  if (problems != nullptr) {
    problems->assign(whole.problems().begin(), whole.problems().end());
  }
  RETURN_IF_ERROR(status);
  return whole;
}

absl::StatusOr<v1::GetTreeResponse> Client::GetTree(
    absl::string_view model, const v1::View& view,
    const CallOptions& call) const {
  return AllPages<v1::GetTreeResponse>(
      *cluster_, "GetTree", ViewRequest<v1::GetTreeRequest>(model, view), call);
}

absl::StatusOr<v1::GetConfigResponse> Client::GetConfig(
    absl::string_view model, absl::string_view top_level_key,
    const CallOptions& call) const {
  v1::GetConfigRequest request;
  request.set_model(std::string(model));
  request.set_top_level_key(std::string(top_level_key));
  return AllPages<v1::GetConfigResponse>(*cluster_, "GetConfig", request, call);
}

absl::StatusOr<v1::ListModelsResponse> Client::ListModels(
    absl::string_view prefix, const CallOptions& call) const {
  v1::ListModelsRequest request;
  request.set_prefix(std::string(prefix));
  return AllPages<v1::ListModelsResponse>(*cluster_, "ListModels", request,
                                          call);
}

absl::Status Client::DeleteModel(absl::string_view model,
                                 const CallOptions& call) const {
  v1::DeleteModelRequest request;
  request.set_model(std::string(model));
  v1::DeleteModelResponse response;
  return cluster_->Unary("DeleteModel", request, response, call);
}

absl::StatusOr<std::vector<std::string>> Client::DeleteModelWithFiles(
    absl::string_view model, const CallOptions& call) const {
  v1::DeleteModelRequest request;
  request.set_model(std::string(model));
  request.set_with_files(true);
  v1::DeleteModelResponse response;
  RETURN_IF_ERROR(cluster_->Unary("DeleteModel", request, response, call));
  return std::vector<std::string>(response.deleted().begin(),
                                  response.deleted().end());
}

absl::StatusOr<v1::PublishModelResponse> Client::Publish(
    absl::string_view name, absl::string_view model, const v1::View& view,
    const CallOptions& call) const {
  auto request = ViewRequest<v1::PublishModelRequest>(model, view);
  request.set_name(std::string(name));
  v1::PublishModelResponse response;
  RETURN_IF_ERROR(cluster_->Unary("PublishModel", request, response, call));
  return response;
}

absl::StatusOr<v1::GetPublishedModelResponse> Client::GetPublished(
    absl::string_view name, const CallOptions& call) const {
  v1::GetPublishedModelRequest request;
  request.set_name(std::string(name));
  v1::GetPublishedModelResponse response;
  RETURN_IF_ERROR(
      cluster_->Unary("GetPublishedModel", request, response, call));
  return response;
}

absl::StatusOr<v1::ListModelsResponse> Client::ListPublished(
    absl::string_view prefix, const CallOptions& call) const {
  v1::ListModelsRequest request;
  request.set_prefix(std::string(prefix));
  request.set_published_only(true);
  return AllPages<v1::ListModelsResponse>(*cluster_, "ListModels", request,
                                          call);
}

absl::Status Client::Unpublish(absl::string_view name,
                               const CallOptions& call) const {
  v1::UnpublishModelRequest request;
  request.set_name(std::string(name));
  v1::UnpublishModelResponse response;
  return cluster_->Unary("UnpublishModel", request, response, call);
}

}  // namespace loadstone::client
