#ifndef LOADSTONE_SERVER_GRPC_FILE_STREAM_H_
#define LOADSTONE_SERVER_GRPC_FILE_STREAM_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/base/status.h"
#include "core/loader/provenance.h"
#include "core/tensor/output_file.h"
#include "loadstone/v1/file.pb.h"
#include "server/grpc/chunk_writer.h"

namespace loadstone {

// Sends `files` as FileChunks, from `resume_from` on.
absl::Status SendFiles(absl::Span<const OutputFile> files,
                       const v1::FilePosition& resume_from,
                       ChunkWriter& writer);

// The first few of `warnings`, and a count of the rest.
std::vector<std::string> FirstWarnings(absl::Span<const std::string> warnings);

// `source` with a fingerprint that also covers the fields of an ExportModel or
// GenerateCode `request` that shape the files. How they travel does not count.
template <typename Request>
Provenance ShapedBy(const Request& request, Provenance source) {
  // The fingerprint covers the view already.
  Request shaping;
  CopyExcept(request,
             {"model", "view", "fingerprint", "max_message_bytes", "checksums",
              "resume_from"},
             shaping);
  source.fingerprint = Fingerprint(
      source.fingerprint + LOADSTONE_VERSION + CanonicalDigest(shaping), {});
  return source;
}

// Answers such a `request` with `files`, which `source`'s fingerprint covers.
template <typename Response, typename Request>
absl::Status StreamFiles(const Request& request, const Provenance& source,
                         absl::Span<const OutputFile> files,
                         absl::Span<const std::string> warnings,
                         BufferPool& buffers, BandPool& bands, Call& call) {
  RETURN_IF_ERROR(source.CheckFingerprint(request.fingerprint()));

  Response first;
  first.set_fingerprint(source.fingerprint);
  first.set_resolved_model(source.resolved_model);
  for (std::string& warning : FirstWarnings(warnings))
    first.add_warnings(std::move(warning));
  ChunkWriter writer(call, buffers, bands, request.max_message_bytes(),
                     request.checksums(), first.SerializeAsString());
  RETURN_IF_ERROR(SendFiles(files, request.resume_from(), writer));
  return source.CheckUnchanged(call.context());
}

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_FILE_STREAM_H_
