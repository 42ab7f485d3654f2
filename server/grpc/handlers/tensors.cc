// The calls that deliver a view's data.

#include <algorithm>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/fill.h"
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

// Reading a remote byte is what caches it.
absl::Status PrefetchModel(const Backend& backend,
                           const v1::PrefetchModelRequest& request,
                           Call& call) {
  ASSIGN_OR_RETURN(const auto loaded,
                   backend.loader.LoadView(call.caller(), request.model(),
                                           request.view(), call.context()));
  const ResolvedView& view = *loaded.value;
  constexpr uint64_t kStepBytes = 4 * kMiB;
  RETURN_IF_ERROR(call.scope().Reserve(kStepBytes));
  const BufferPool::Buffer scratch = backend.buffers.Take(kStepBytes);
  if (scratch == nullptr) return SystemError(ENOMEM, "get a buffer");

  v1::PrefetchModelResponse progress;
  progress.set_total_bytes(view.total_bytes());
  progress.set_fingerprint(loaded.fingerprint);
  progress.set_resolved_model(loaded.resolved_model);
  absl::Time next_report = absl::InfinitePast();
  for (const NamedTensor& tensor : view.tensors()) {
    const uint64_t size = tensor.tensor->size_bytes();
    for (uint64_t offset = 0; offset < size; offset += kStepBytes) {
      if (absl::Now() >= next_report) {
        RETURN_IF_ERROR(call.Write(progress));
        next_report = absl::Now() + absl::Milliseconds(100);
      }
      const absl::Span<char> step(scratch.get(),
                                  std::min(kStepBytes, size - offset));
      RETURN_IF_ERROR(
          Annotate(Fill(*tensor.tensor, offset, step, call.context()),
                   "tensor " + Quote(tensor.name)));
      progress.set_done_bytes(progress.done_bytes() + step.size());
    }
  }
  return call.Write(progress);
}

}  // namespace loadstone::handlers
