// The calls that end in files.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/cpp/cluster.h"
#include "client/cpp/errors.h"
#include "client/cpp/progress.h"
#include "client/cpp/staged_files.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "loadstone/client.h"

namespace loadstone::client {
namespace {

namespace fs = std::filesystem;

// Writes a stream of chunks, checking that each file is whole.
class FileReceiver {
 public:
  FileReceiver(StagedFiles& files, bool checksums, const CallOptions& call)
      : files_(files), checksums_(checksums), call_(call) {}

  bool started() const { return !position_.path().empty(); }
  const v1::FilePosition& position() const { return position_; }
  uint64_t done_bytes() const { return done_bytes_; }

  absl::Status Accept(const v1::FileChunk& chunk) {
    if (!started() || chunk.path() != position_.path()) {
      RETURN_IF_ERROR(CheckWhole());
      if (!chunk.has_size_bytes()) return Damaged(chunk.path(), "has no size");
      RETURN_IF_ERROR(files_.Begin(chunk.path()));
      position_.set_path(chunk.path());
      position_.set_offset(0);
      size_ = chunk.size_bytes();
      total_bytes_ += size_;
    }
    const std::string& data = chunk.data();
    if (chunk.offset() != position_.offset() ||
        data.size() > size_ - chunk.offset()) {
      return Damaged(chunk.path(), "has a chunk out of place");
    }
    if (checksums_ && !data.empty() && chunk.crc32c() != Crc32c(data)) {
      return Damaged(chunk.path(), "fails its checksum");
    }
    RETURN_IF_ERROR(files_.Append(data));
    position_.set_offset(chunk.offset() + data.size());
    done_bytes_ += data.size();
    ReportProgress(call_, done_bytes_, total_bytes_);
    return absl::OkStatus();
  }

  absl::Status CheckWhole() const {
    if (position_.offset() == size_) return absl::OkStatus();
    return Damaged(position_.path(), "ends early");
  }

 private:
  static absl::Status Damaged(absl::string_view path, absl::string_view how) {
    return BadAnswer(absl::StrCat("the file ", Quote(path), " ", how));
  }

  StagedFiles& files_;
  const bool checksums_;
  const CallOptions& call_;
  v1::FilePosition position_;
  uint64_t size_ = 0;
  uint64_t done_bytes_ = 0;
  uint64_t total_bytes_ = 0;
};

// Streams files into `folder`. `inspect` sees each response beforehand,
// and whether it is an attempt's first.
template <typename Response, typename Request>
absl::StatusOr<WrittenFiles> Download(
    Cluster& cluster, absl::string_view method, Request request,
    const fs::path& folder, const CallOptions& call,
    absl::FunctionRef<absl::Status(const Response&, bool first)> inspect) {
  request.set_checksums(cluster.options().checksums);
  request.set_max_message_bytes(cluster.options().max_message_bytes);
  ASSIGN_OR_RETURN(const auto files, StagedFiles::Create(folder));
  FileReceiver receiver(*files, request.checksums(), call);
  std::vector<std::string> warnings;
  Response response;
  RETURN_IF_ERROR(cluster.Retry({}, call, [&](Attempt& attempt) {
    if (receiver.started())
      *request.mutable_resume_from() = receiver.position();
    const uint64_t before = receiver.done_bytes();
    bool first = true;
    return CallStreaming(
        attempt, method, request, [&](grpc::ByteBuffer& bytes) {
          RETURN_IF_ERROR(Parse(bytes, response));
          RETURN_IF_ERROR(inspect(response, first));
          if (std::exchange(first, false)) {
            if (receiver.started() &&
                response.fingerprint() != request.fingerprint()) {
              return BadAnswer("it is of another version of the model");
            }
            Pin(request, response);
            warnings.assign(response.warnings().begin(),
                            response.warnings().end());
          }
          for (const v1::FileChunk& chunk : response.chunks()) {
            RETURN_IF_ERROR(receiver.Accept(chunk));
          }
          attempt.progressed = receiver.done_bytes() > before;
          return absl::OkStatus();
        });
  }));
  if (!receiver.started()) return BadAnswer("it has no file");
  RETURN_IF_ERROR(receiver.CheckWhole());
  ASSIGN_OR_RETURN(WrittenFiles written, files->Commit());
  written.warnings = std::move(warnings);
  return written;
}

}  // namespace

absl::StatusOr<WrittenFiles> Client::Export(absl::string_view model,
                                            const v1::View& view,
                                            v1::ExportFormat format,
                                            const fs::path& path,
                                            const CallOptions& call) const {
  ASSIGN_OR_RETURN(const fs::path target, ResolveOutputFile(path));
  const std::string name = target.filename();
  v1::ExportModelRequest request;
  request.set_model(std::string(model));
  *request.mutable_view() = view;
  request.set_format(format);
  request.set_file_name(name);
  return Download<v1::ExportModelResponse>(
      *cluster_, "ExportModel", request, target.parent_path(), call,
      [&](const v1::ExportModelResponse& response, bool) {
        for (const v1::FileChunk& chunk : response.chunks()) {
          if (chunk.path() != name && (format != v1::EXPORT_FORMAT_ONNX ||
                                       chunk.path() != name + ".data")) {
            return BadAnswer(absl::StrCat("it has a file ", Quote(chunk.path()),
                                          " that was not asked for"));
          }
        }
        return absl::OkStatus();
      });
}

absl::StatusOr<WrittenFiles> Client::GenerateCode(
    absl::string_view model, const fs::path& folder,
    const CodegenOptions& options, const CallOptions& call) const {
  std::error_code error;
  const bool exists = fs::exists(folder, error);
  if (folder.empty() || (exists && !fs::is_directory(folder, error))) {
    return Error(reason::kInvalidPath, Quote(folder.native()),
                 " is not a folder; name the folder to write");
  }
  if (exists && !options.overwrite && !fs::is_empty(folder, error)) {
    return Error(reason::kInvalidPath, Quote(folder.native()),
                 " is not empty; choose another folder, or ask to overwrite");
  }
  v1::GenerateCodeRequest request;
  request.set_model(std::string(model));
  *request.mutable_graph() = options.graph;
  request.set_target(options.target);
  request.set_crate_name(options.crate_name);
  request.set_precision(options.precision);
  return Download<v1::GenerateCodeResponse>(
      *cluster_, "GenerateCode", request, folder, call,
      [&](const v1::GenerateCodeResponse& response, bool first) {
        if (auto* refusals = options.refusals) {
          if (first) refusals->clear();
          refusals->insert(refusals->end(), response.refusals().begin(),
                           response.refusals().end());
        }
        return absl::OkStatus();
      });
}

}  // namespace loadstone::client
