#ifndef LOADSTONE_CLIENT_CPP_DOWNLOAD_H_
#define LOADSTONE_CLIENT_CPP_DOWNLOAD_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/cpp/cluster.h"
#include "client/cpp/errors.h"
#include "client/cpp/file_receiver.h"
#include "client/cpp/progress.h"
#include "core/base/status.h"

namespace loadstone::client {

// Gives `receiver` the files that an ExportModel or GenerateCode `request`
// streams, resuming after a cut, and returns the server's warnings. `inspect`
// sees each response beforehand, and whether it is an attempt's first.
template <typename Response, typename Request>
absl::StatusOr<std::vector<std::string>> Download(
    Cluster& cluster, absl::string_view method, Request request,
    FileReceiver& receiver, const CallOptions& call,
    absl::FunctionRef<absl::Status(const Response&, bool first)> inspect) {
  request.set_checksums(cluster.options().checksums);
  request.set_max_message_bytes(cluster.options().max_message_bytes);
  const bool pinned = !request.fingerprint().empty();
  std::vector<std::string> warnings;
  Response response;
  const auto work = [&](Attempt& attempt) {
    if (receiver.started())
      *request.mutable_resume_from() = receiver.position();
    const uint64_t before = receiver.done_bytes();
    bool first = true;
    return CallStreaming(
        attempt, method, request, [&](grpc::ByteBuffer& bytes) {
          RETURN_IF_ERROR(Parse(bytes, response));
          RETURN_IF_ERROR(inspect(response, first));
          if (std::exchange(first, false)) {
            if ((pinned || receiver.started()) &&
                response.fingerprint() != request.fingerprint()) {
              return BadAnswer("it is of another version of the model");
            }
            Pin(request, response);
            warnings.assign(response.warnings().begin(),
                            response.warnings().end());
          }
          for (const v1::FileChunk& chunk : response.chunks()) {
            RETURN_IF_ERROR(receiver.Accept(chunk));
            ReportProgress(call, receiver.done_bytes(), receiver.total_bytes());
          }
          attempt.progressed = receiver.done_bytes() > before;
          return absl::OkStatus();
        });
  };
  RETURN_IF_ERROR(cluster.Retry(
      {.lookup = pinned ? Lookup::kPinned : Lookup::kSearch}, call, work));
  RETURN_IF_ERROR(receiver.CheckComplete());
  return warnings;
}

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_DOWNLOAD_H_
