#ifndef LOADSTONE_SERVER_GRPC_HANDLERS_HANDLERS_H_
#define LOADSTONE_SERVER_GRPC_HANDLERS_HANDLERS_H_

#include "absl/status/status.h"
#include "loadstone/v1/model_service.pb.h"
#include "server/grpc/call.h"
#include "server/request/backend.h"

namespace loadstone {

// One for each method of ModelService. Each gets the call's first message, runs
// on a thread of its own, and writes its responses to `call`.
namespace handlers {

absl::Status GetManifest(const Backend& backend,
                         const v1::GetManifestRequest& request, Call& call);
absl::Status GetTree(const Backend& backend, const v1::GetTreeRequest& request,
                     Call& call);
absl::Status GetConfig(const Backend& backend,
                       const v1::GetConfigRequest& request, Call& call);
absl::Status ListFiles(const Backend& backend,
                       const v1::ListFilesRequest& request, Call& call);
absl::Status GetGraph(const Backend& backend,
                      const v1::GetGraphRequest& request, Call& call);

absl::Status ReadTensors(const Backend& backend,
                         const v1::ReadTensorsRequest& request, Call& call);
absl::Status GetPorts(const Backend& backend,
                      const v1::GetPortsRequest& request, Call& call);
absl::Status ShareTensors(const Backend& backend,
                          const v1::ShareTensorsRequest& request, Call& call);

absl::Status PrefetchModel(const Backend& backend,
                           const v1::PrefetchModelRequest& request, Call& call);
absl::Status ListCachedModels(const Backend& backend,
                              const v1::ListCachedModelsRequest& request,
                              Call& call);
absl::Status EvictCachedModel(const Backend& backend,
                              const v1::EvictCachedModelRequest& request,
                              Call& call);
absl::Status PinModel(const Backend& backend,
                      const v1::PinModelRequest& request, Call& call);
absl::Status UnpinModel(const Backend& backend,
                        const v1::UnpinModelRequest& request, Call& call);

absl::Status GetStats(const Backend& backend,
                      const v1::GetStatsRequest& request, Call& call);
absl::Status DiffModels(const Backend& backend,
                        const v1::DiffModelsRequest& request, Call& call);

absl::Status ExportModel(const Backend& backend,
                         const v1::ExportModelRequest& request, Call& call);
absl::Status GenerateCode(const Backend& backend,
                          const v1::GenerateCodeRequest& request, Call& call);

absl::Status UploadFile(const Backend& backend, v1::UploadFileRequest& request,
                        Call& call);
absl::Status QueryUpload(const Backend& backend,
                         const v1::QueryUploadRequest& request, Call& call);
absl::Status CreateBundle(const Backend& backend,
                          const v1::CreateBundleRequest& request, Call& call);
absl::Status ListModels(const Backend& backend,
                        const v1::ListModelsRequest& request, Call& call);
absl::Status DeleteModel(const Backend& backend,
                         const v1::DeleteModelRequest& request, Call& call);

absl::Status PublishModel(const Backend& backend,
                          const v1::PublishModelRequest& request, Call& call);
absl::Status GetPublishedModel(const Backend& backend,
                               const v1::GetPublishedModelRequest& request,
                               Call& call);
absl::Status UnpublishModel(const Backend& backend,
                            const v1::UnpublishModelRequest& request,
                            Call& call);

}  // namespace handlers
}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_HANDLERS_HANDLERS_H_
