// The calls that deliver a view's data.

#include <algorithm>
#include <string>
#include <utility>

#include "core/base/status.h"
#include "server/grpc/chunk_writer.h"
#include "server/grpc/file_stream.h"
#include "server/grpc/handlers/handlers.h"
#include "server/request/read_plan.h"
#include "server/share/share_socket.h"
#include "server/share/shared_layout.h"

namespace loadstone::handlers {

absl::Status ReadTensors(const Backend& backend,
                         const v1::ReadTensorsRequest& request, Call& call) {
  ASSIGN_OR_RETURN(const auto loaded,
                   backend.loader.LoadView(call.caller(), request.model(),
                                           request.view(), call.context()));
  RETURN_IF_ERROR(loaded.CheckFingerprint(request.fingerprint()));
  const ResolvedView& view = *loaded.value;
  RETURN_IF_ERROR(call.scope().Reserve(sizeof(PlannedRead) *
                                       (request.tensors().empty()
                                            ? view.tensors().size()
                                            : request.tensors_size())));
  ASSIGN_OR_RETURN(const auto plan, PlanReads(view, request));

  v1::ReadTensorsResponse first;
  first.set_fingerprint(loaded.fingerprint);
  first.set_resolved_model(loaded.resolved_model);
  for (std::string& warning : FirstWarnings(view.warnings()))
    first.add_warnings(std::move(warning));
  ChunkWriter writer(call, backend.buffers, backend.bands,
                     request.max_message_bytes(), request.checksums(),
                     first.SerializeAsString());
  for (const PlannedRead& read : plan)
    writer.Announce(*view.tensors()[read.tensor].tensor, read.begin, read.end);
  v1::TensorChunk described;
  std::string description;
  for (const PlannedRead& read : plan) {
    const NamedTensor& tensor = view.tensors()[read.tensor];
    view.Describe(read.tensor, *described.mutable_info());
    described.SerializeToString(&description);
    RETURN_IF_ERROR(writer.Send({.name = tensor.name,
                                 .description = description,
                                 .position = read.begin,
                                 .tensor_name = tensor.name,
                                 .content = &*tensor.tensor,
                                 .offset = read.begin,
                                 .length = read.end - read.begin}));
  }
  RETURN_IF_ERROR(writer.Finish());
  return loaded.CheckUnchanged(call.context());
}

absl::Status GetPorts(const Backend& backend, const v1::GetPortsRequest&,
                      Call& call) {
  v1::GetPortsResponse response;
  response.set_grpc_port(backend.ports.grpc);
  response.set_http_port(backend.ports.http);
  return call.Write(response);
}

absl::Status ShareTensors(const Backend& backend,
                          const v1::ShareTensorsRequest& request, Call& call) {
  ShareSocket* const socket = backend.share_socket;
  if (socket == nullptr) {
    return Error(
        reason::kSharingUnavailable,
        "this server was started without --share-socket; use ReadTensors");
  }
  ASSIGN_OR_RETURN(auto loaded,
                   backend.loader.LoadView(call.caller(), request.model(),
                                           request.view(), call.context()));
  RETURN_IF_ERROR(loaded.CheckFingerprint(request.fingerprint()));
  RETURN_IF_ERROR(loaded.value->CheckFits());
  RETURN_IF_ERROR(loaded.value->CheckAllSupported());
  RETURN_IF_ERROR(call.scope().Reserve(loaded.value->tensors().size() * 4 *
                                       sizeof(uint64_t)));
  const SharedLayout layout(*loaded.value);
  RETURN_IF_ERROR(socket->files().CheckSize(layout.size_bytes()));

  v1::ShareTensorsResponse response;
  response.set_socket_path(socket->path());
  response.set_size_bytes(layout.size_bytes());
  response.set_index_offset(layout.index_offset());
  response.set_fingerprint(loaded.fingerprint);
  response.set_resolved_model(loaded.resolved_model);
  for (std::string& warning : FirstWarnings(loaded.value->warnings()))
    response.add_warnings(std::move(warning));
  response.set_ticket(socket->IssueTicket(std::move(loaded)));
  return call.Write(response);
}

}  // namespace loadstone::handlers
