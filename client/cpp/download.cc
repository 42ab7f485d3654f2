// The calls that write a model file or a crate.

#include "client/cpp/download.h"

#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/cpp/cluster.h"
#include "client/cpp/errors.h"
#include "client/cpp/staged_files.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "loadstone/client.h"

namespace loadstone::client {
namespace {

namespace fs = std::filesystem;

// As Download(), into `folder`.
template <typename Response, typename Request>
absl::StatusOr<WrittenFiles> DownloadInto(
    Cluster& cluster, absl::string_view method, const Request& request,
    const fs::path& folder, const CallOptions& call,
    absl::FunctionRef<absl::Status(const Response&, bool first)> inspect) {
  ASSIGN_OR_RETURN(const auto files, StagedFiles::Create(folder));
  FileReceiver receiver(*files, cluster.options().checksums);
  ASSIGN_OR_RETURN(
      std::vector<std::string> warnings,
      Download<Response>(cluster, method, request, receiver, call, inspect));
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
  if (format == v1::EXPORT_FORMAT_FOLDER) {
    ASSIGN_OR_RETURN(const FileList files,
                     ListFiles(model, view, /*max_shard_bytes=*/0, call));
    return ExportFolder(files, path, /*paths=*/{}, call);
  }
  ASSIGN_OR_RETURN(const fs::path target, ResolveOutputFile(path));
  const std::string name = target.filename();
  v1::ExportModelRequest request;
  request.set_model(std::string(model));
  *request.mutable_view() = view;
  request.set_format(format);
  request.set_file_name(name);
  return DownloadInto<v1::ExportModelResponse>(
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
  request.set_custom_operators(options.custom_operators);
  return DownloadInto<v1::GenerateCodeResponse>(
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
