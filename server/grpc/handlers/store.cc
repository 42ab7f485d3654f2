// The calls that change or list what the server holds.

#include <algorithm>
#include <string>
#include <utility>

#include "core/base/status.h"
#include "server/grpc/handlers/handlers.h"
#include "server/grpc/paging.h"

namespace loadstone::handlers {
namespace {

v1::ListModelsResponse::Kind ToProto(ListedModel::Kind kind) {
  switch (kind) {
    case ListedModel::Kind::kFile:
      return v1::ListModelsResponse::KIND_FILE;
    case ListedModel::Kind::kUpload:
      return v1::ListModelsResponse::KIND_UPLOAD;
    case ListedModel::Kind::kBundle:
      return v1::ListModelsResponse::KIND_BUNDLE;
    case ListedModel::Kind::kPublished:
      return v1::ListModelsResponse::KIND_PUBLISHED;
    case ListedModel::Kind::kUnfinished:
      return v1::ListModelsResponse::KIND_UNFINISHED;
  }
  return v1::ListModelsResponse::KIND_UNSPECIFIED;
}

void FillEntry(const ListedModel& model, v1::ListModelsResponse::Entry& entry) {
  entry.set_model(model.model);
  entry.set_kind(ToProto(model.kind));
  entry.set_size_bytes(model.size_bytes);
}

}  // namespace

absl::Status UploadFile(const Backend& backend, v1::UploadFileRequest& request,
                        Call& call) {
  UploadSpec spec = {request.upload_id(), request.offset(), request.sha256()};
  if (request.has_size_bytes()) spec.size_bytes = request.size_bytes();
  ASSIGN_OR_RETURN(const auto upload, backend.sources.store().BeginUpload(
                                          call.caller(), spec, call.context()));
  for (bool more = !upload->already_stored(); more;) {
    RETURN_IF_ERROR(
        upload->Append(std::move(*request.mutable_data()), call.context()));
    ASSIGN_OR_RETURN(more, call.Read(request));
  }
  ASSIGN_OR_RETURN(const ListedModel stored, upload->Finish(call.context()));
  call.scope().set_model(stored.model);
  v1::UploadFileResponse response;
  response.set_model(stored.model);
  response.set_size_bytes(stored.size_bytes);
  if (const auto crc = upload->crc32c()) response.set_crc32c(*crc);
  return call.Write(response);
}

absl::Status QueryUpload(const Backend& backend,
                         const v1::QueryUploadRequest& request, Call& call) {
  v1::QueryUploadResponse response;
  response.set_committed_bytes(
      backend.sources.store().QueryUpload(call.caller(), request.upload_id()));
  return call.Write(response);
}

absl::Status CreateBundle(const Backend& backend,
                          const v1::CreateBundleRequest& request, Call& call) {
  v1::CreateBundleResponse response;
  ASSIGN_OR_RETURN(
      *response.mutable_model(),
      backend.sources.store().CreateBundle(
          call.caller(), {request.files().begin(), request.files().end()},
          request.entry(), call.context()));
  call.scope().set_model(response.model());
  return call.Write(response);
}

absl::Status ListModels(const Backend& backend,
                        const v1::ListModelsRequest& request, Call& call) {
  RETURN_IF_ERROR(CheckPageSize(request.page_size()));
  const size_t most =
      request.page_size() == 0 ? 1000 : std::min(request.page_size(), 10'000);
  ListQuery query = {.prefix = request.prefix(), .limit = most + 1};
  if (!request.page_token().empty()) {
    ASSIGN_OR_RETURN(query.after, DecodePageToken(request.page_token()));
  }
  Store& store = backend.sources.store();
  ASSIGN_OR_RETURN(const auto models,
                   request.published_only()
                       ? store.published().List(call.caller().prefixes, query,
                                                call.context())
                       : backend.sources.List(call.caller(), query,
                                              IsListedAsModel, call.context()));

  v1::ListModelsResponse response;
  if (request.page_token().empty() && !request.published_only()) {
    for (const ListedModel& upload : store.ListUnfinished(call.caller())) {
      if (query.Admits(upload.model))
        FillEntry(upload, *response.add_unfinished_uploads());
    }
  }
  uint64_t bytes = response.ByteSizeLong();
  for (const ListedModel& model : models) {
    bytes += model.model.size() + 32;
    if (response.models_size() == most || bytes > Page::kMaxBytes) {
      response.set_next_page_token(
          EncodePageToken(response.models().rbegin()->model()));
      break;
    }
    FillEntry(model, *response.add_models());
  }
  return call.Write(response);
}

absl::Status DeleteModel(const Backend& backend,
                         const v1::DeleteModelRequest& request, Call& call) {
  ASSIGN_OR_RETURN(
      const auto deleted,
      backend.sources.store().Delete(call.caller(), request.model(),
                                     request.with_files(), call.context()));
  v1::DeleteModelResponse response;
  for (const std::string& model : deleted) {
    backend.loader.Forget(call.caller(), model);
    response.add_deleted(model);
  }
  return call.Write(response);
}

}  // namespace loadstone::handlers
