// The calls that read the files of a model folder.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "client/cpp/download.h"
#include "client/cpp/staged_files.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "loadstone/client.h"

namespace loadstone::client {
namespace {

struct StringSink : FileSink {
  absl::Status Begin(const std::string&) override { return absl::OkStatus(); }
  absl::Status Append(absl::string_view bytes) override {
    content.append(bytes.data(), bytes.size());
    return absl::OkStatus();
  }

  std::string content;
};

// The files that `paths` names, or else all, in the listing's order.
absl::StatusOr<std::vector<ExpectedFile>> ChooseListedFiles(
    const FileList& files, absl::Span<const std::string> paths) {
  absl::flat_hash_set<absl::string_view> wanted(paths.begin(), paths.end());
  std::vector<ExpectedFile> chosen;
  std::vector<std::string> listed;
  for (const v1::ListFilesResponse::File& file : files.contents.files()) {
    listed.push_back(file.path());
    if (paths.empty() || wanted.erase(file.path()) > 0) {
      chosen.push_back({file.path(), file.size_bytes()});
    }
  }
  for (const std::string& path : paths) {
    if (!wanted.contains(path)) continue;
    return Error(reason::kFileMissing, Quote(files.contents.resolved_model()),
                 " has no file ", Quote(path), "; it has ", QuoteSome(listed));
  }
  if (chosen.empty()) return BadAnswer("it has no file");
  return chosen;
}

absl::Status DownloadListed(Cluster& cluster, const FileList& files,
                            absl::Span<const std::string> paths, FileSink& sink,
                            const CallOptions& call) {
  ASSIGN_OR_RETURN(std::vector<ExpectedFile> chosen,
                   ChooseListedFiles(files, paths));
  v1::ExportModelRequest request;
  Pin(request, files.contents);
  *request.mutable_view() = files.view;
  request.set_format(v1::EXPORT_FORMAT_FOLDER);
  request.set_max_shard_bytes(files.max_shard_bytes);
  if (!paths.empty()) {
    for (const ExpectedFile& file : chosen) request.add_paths(file.path);
  }
  FileReceiver receiver(sink, cluster.options().checksums, std::move(chosen));
  return Download<v1::ExportModelResponse>(
             cluster, "ExportModel", request, receiver, call,
             [](const auto&, bool) { return absl::OkStatus(); })
      .status();
}

// Fails unless `folder` is absent or empty. Staged files do not count, since a
// killed export leaves them, and neither does what a fresh volume has.
absl::Status CheckEmptyFolder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::directory_iterator entry(folder, error);
  if (folder.empty() || error == std::errc::not_a_directory) {
    return Error(reason::kInvalidPath, Quote(folder.native()),
                 " is not a folder; name the folder to write");
  }
  if (error == std::errc::no_such_file_or_directory) return absl::OkStatus();
  for (; !error && entry != std::filesystem::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name == "lost+found" || absl::StartsWith(name, kStagingPrefix))
      continue;
    return Error(reason::kInvalidPath, Quote(folder.native()),
                 " is not empty (it has ", Quote(name),
                 "), and old weights there could be loaded in place of the "
                 "new; empty it or choose another folder");
  }
  return error ? FileError(error.value(), "list", folder.native())
               : absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> Client::ReadFile(const FileList& files,
                                             absl::string_view path,
                                             const CallOptions& call) const {
  StringSink sink;
  RETURN_IF_ERROR(
      DownloadListed(*cluster_, files, {std::string(path)}, sink, call));
  return std::move(sink.content);
}

absl::StatusOr<WrittenFiles> Client::ExportFolder(
    const FileList& files, const std::filesystem::path& folder,
    absl::Span<const std::string> paths, const CallOptions& call) const {
  RETURN_IF_ERROR(CheckEmptyFolder(folder));
  ASSIGN_OR_RETURN(const auto staged, StagedFiles::Create(folder));
  RETURN_IF_ERROR(DownloadListed(*cluster_, files, paths, *staged, call));
  // Another export may have filled it meanwhile.
  RETURN_IF_ERROR(CheckEmptyFolder(folder));
  ASSIGN_OR_RETURN(WrittenFiles written, staged->Commit());
  written.warnings.assign(files.contents.warnings().begin(),
                          files.contents.warnings().end());
  return written;
}

}  // namespace loadstone::client
