#include "core/remote/s3/s3_upload.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "core/base/arithmetic.h"
#include "core/base/digest.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/remote/http/time_limit.h"
#include "core/remote/s3/xml.h"

namespace loadstone {
namespace {

constexpr uint64_t kMinPartBytes = 16 * kMiB;
constexpr uint64_t kMaxParts = 10'000;  // S3's limit.
constexpr int kParallelParts = 4;
// Metadata that tells the object which an upload made from one that was there.
constexpr char kMarkHeader[] = "x-amz-meta-upload";

absl::StatusOr<HttpResponse> PutSlice(S3Client& client,
                                      S3Client::Request request,
                                      const FileSlice& slice,
                                      const Context& context) {
  Sha256 hash;
  std::string buffer;
  for (uint64_t done = 0; done < slice.size; done += buffer.size()) {
    RETURN_IF_ERROR(context.Check());
    buffer.resize(std::min(256 * kKiB, slice.size - done));
    RETURN_IF_ERROR(
        slice.file->ReadAt(slice.offset + done, absl::MakeSpan(buffer))
            .status());
    hash.Update(buffer);
  }
  request.http = {.method = "PUT",
                  .headers = {{"x-amz-content-sha256", hash.Hex()}},
                  .body_file = slice};
  return client.Call(request, context);
}

// Returns the parts' ETags.
absl::StatusOr<std::vector<std::string>> PutParts(
    S3Client& client, const S3Client::Request& upload, const FileSlice& whole,
    const Context& context) {
  const uint64_t part_bytes =
      std::max(kMinPartBytes, CeilDivide(whole.size, kMaxParts));
  std::vector<std::string> etags(CeilDivide(whole.size, part_bytes));
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t part = next++; part < etags.size(); part = next++) {
      S3Client::Request request = upload;
      request.query["partNumber"] = absl::StrCat(part + 1);
      const uint64_t offset = part * part_bytes;
      const absl::StatusOr<HttpResponse> response = PutSlice(
          client, std::move(request),
          {whole.file, offset, std::min(part_bytes, whole.size - offset)},
          context);
      if (!response.ok()) {
        next = etags.size();
        return response.status();
      }
      etags[part] = response->header("etag");
    }
    return absl::OkStatus();
  };
  std::vector<std::future<absl::Status>> workers(kParallelParts);
  for (auto& worker : workers) worker = std::async(work);
  absl::Status status;
  for (auto& worker : workers) status.Update(worker.get());
  RETURN_IF_ERROR(status);
  return etags;
}

absl::Status PutPartsAndComplete(S3Client& client, S3Client::Request upload,
                                 const FileSlice& whole,
                                 const std::string& mark,
                                 const Context& context) {
  ASSIGN_OR_RETURN(const std::vector<std::string> etags,
                   PutParts(client, upload, whole, context));
  std::string list;
  for (size_t part = 0; part < etags.size(); ++part) {
    absl::StrAppend(
        &list, "<Part><PartNumber>", part + 1, "</PartNumber><ETag>",
        absl::StrReplaceAll(etags[part], {{"&", "&amp;"}, {"<", "&lt;"}}),
        "</ETag></Part>");
  }
  upload.http = {.method = "POST",
                 .body = absl::StrCat("<CompleteMultipartUpload xmlns=\"http://"
                                      "s3.amazonaws.com/doc/2006-03-01/\">",
                                      list, "</CompleteMultipartUpload>"),
                 .answers_slowly = true};
  absl::Status completed = client.Call(upload, context).status();
  if (completed.ok()) return completed;
  // If the first answer was lost, the second says that there is no such upload.
  const auto object =
      client.Call({.path = upload.path, .http = {.method = "HEAD"}}, context);
  const bool is_ours = object.ok() && object->header(kMarkHeader) == mark;
  return is_ours ? absl::OkStatus() : completed;
}

}  // namespace

absl::Status UploadToS3(S3Client& client, const S3Path& path,
                        const Descriptor& file, uint64_t size,
                        const Context& context) {
  const FileSlice whole = {&file, 0, size};
  if (size <= kMinPartBytes) {
    return PutSlice(client, {path}, whole, context).status();
  }
  const std::string mark = RandomHex(16);
  ASSIGN_OR_RETURN(
      const HttpResponse started,
      client.Call({path,
                   {{"uploads", ""}},
                   {.method = "POST", .headers = {{kMarkHeader, mark}}}},
                  context));
  const std::string id = TextOf(ParseXml(started.body), "UploadId");
  if (id.empty()) {
    return Error(reason::kSourceUnavailable,
                 "S3 did not start a multipart upload; try again");
  }
  S3Client::Request upload = {path, {{"uploadId", id}}};
  absl::Status status =
      PutPartsAndComplete(client, upload, whole, mark, context);
  if (!status.ok()) {
    upload.http.method = "DELETE";
    client.Call(upload, TidyingContext()).IgnoreError();
  }
  return status;
}

}  // namespace loadstone
