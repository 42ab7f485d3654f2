// The calls that make, show and remove published names.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "core/base/status.h"
#include "core/loader/published_view.h"
#include "server/grpc/handlers/handlers.h"

namespace loadstone::handlers {
namespace {

// Sends `publication` with the commit that its model folder has now.
template <typename Response>
absl::Status SendPublication(const Backend& backend,
                             const Publication& publication,
                             absl::Span<const std::string> warnings,
                             Call& call) {
  constexpr size_t kMaxWarnings = 100;
  Response response;
  for (const std::string& warning : warnings.subspan(0, kMaxWarnings))
    response.add_warnings(warning);
  v1::PublishedModel& out = *response.mutable_published();
  out.set_name(publication.name);
  if (!publication.model.empty()) {
    out.set_model(publication.model);
    ASSIGN_OR_RETURN(*out.mutable_view(), ParsePublishedView(publication));
    out.set_publisher(publication.publisher.name);
  }
  out.set_publish_time_unix_seconds(absl::ToUnixSeconds(publication.time));
  out.set_size_bytes(publication.size_bytes);

  const auto folder =
      backend.loader.LoadFolder(call.caller(), publication.name, v1::View(),
                                /*max_shard_bytes=*/0, call.context());
  if (folder.ok()) {
    out.set_commit(folder->value->commit());
    if (backend.ports.http != 0)
      out.set_bucket_address(BucketAddress(out.name(), out.commit()));
  } else {
    response.add_warnings(
        absl::StrCat("the name cannot be served as a model folder: ",
                     folder.status().message()));
  }
  return call.Write(response);
}

}  // namespace

absl::Status PublishModel(const Backend& backend,
                          const v1::PublishModelRequest& request, Call& call) {
  call.scope().set_model(request.name());
  ASSIGN_OR_RETURN(const Publisher::Published published,
                   backend.loader.publisher().Publish(
                       call.caller(), request.name(), request.model(),
                       request.view(), call.context()));
  return SendPublication<v1::PublishModelResponse>(
      backend, published.publication, published.warnings, call);
}

absl::Status GetPublishedModel(const Backend& backend,
                               const v1::GetPublishedModelRequest& request,
                               Call& call) {
  call.scope().set_model(request.name());
  ASSIGN_OR_RETURN(const Publication publication,
                   backend.loader.publisher().Show(
                       call.caller(), request.name(), call.context()));
  return SendPublication<v1::GetPublishedModelResponse>(backend, publication,
                                                        {}, call);
}

absl::Status UnpublishModel(const Backend& backend,
                            const v1::UnpublishModelRequest& request,
                            Call& call) {
  call.scope().set_model(request.name());
  RETURN_IF_ERROR(backend.loader.publisher().Unpublish(
      call.caller(), request.name(), call.context()));
  return call.Write(v1::UnpublishModelResponse());
}

}  // namespace loadstone::handlers
