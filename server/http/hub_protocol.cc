#include "server/http/hub_protocol.h"

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/json.h"
#include "core/remote/http/http.h"
#include "core/sources/hub_source.h"
#include "core/sources/published_source.h"
#include "server/http/file_response.h"

namespace loadstone::http {
namespace {

// Clients refuse very long headers.
constexpr size_t kMaxMessageBytes = 1000;

Response JsonResponse(std::string json) {
  return {.headers = {{"Content-Type", "application/json"}},
          .text = std::move(json)};
}

Response HubRefusal(int status, absl::string_view code,
                    const absl::Status& error) {
  const std::string message =
      Abbreviate(Printable(error.message()), kMaxMessageBytes);
  Response response = JsonResponse(
      absl::StrCat(R"({"error":)", JsonString(message), R"(,"reason":)",
                   JsonString(ReasonOf(error)), "}"));
  response.status = status;
  response.outcome = error;
  response.AddHeader("X-Error-Message", message);
  if (!code.empty()) response.AddHeader("X-Error-Code", std::string(code));
  return response;
}

Response EntryNotFound(const Route& route) {
  return HubRefusal(404, "EntryNotFound",
                    Error(reason::kFileMissing, Quote(route.repository),
                          " has no ", Quote(route.path)));
}

// The entries that lie in `path`, and with `recursive` those below, by path.
// The value is the entry as the hub's tree gives it.
std::map<std::string, std::string> TreeEntries(const ModelFolder& folder,
                                               const std::string& path,
                                               bool recursive) {
  const std::string prefix = path.empty() ? "" : path + "/";
  std::map<std::string, std::string> entries;
  for (size_t index = 0; index < folder.files().size(); ++index) {
    const OutputFile& file = folder.files()[index];
    if (!file.path().starts_with(prefix)) continue;
    size_t slash = file.path().find('/', prefix.size());
    if (recursive || slash == std::string::npos) {
      const std::string described = absl::StrCat(
          R"("oid":")", folder.etag(index), R"(","size":)", file.size_bytes());
      // The hub gives a large file's SHA-256, which clients can check, as
      // `lfs`.
      const bool is_digest = folder.etag(index).size() == 64;
      entries[file.path()] = absl::StrCat(
          R"({"type":"file","path":)", JsonString(file.path()), ",", described,
          is_digest
              ? absl::StrCat(R"(,"lfs":{)", described, R"(,"pointerSize":0})")
              : "",
          "}");
    }
    for (; slash != std::string::npos;
         slash = file.path().find('/', slash + 1)) {
      const std::string directory = file.path().substr(0, slash);
      if (std::string& entry = entries[directory]; entry.empty()) {
        entry = absl::StrCat(
            R"({"type":"directory","path":)", JsonString(directory),
            R"(,"oid":")", Sha256Hex(folder.commit() + directory).substr(0, 40),
            R"(","size":0})");
      }
      if (!recursive) break;
    }
  }
  return entries;
}

Response EntryList(const std::map<std::string, std::string>& entries) {
  const auto value = [](std::string* out, const auto& entry) {
    *out += entry.second;
  };
  return JsonResponse(
      absl::StrCat("[", absl::StrJoin(entries, ",", value), "]"));
}

Response AnswerTree(const Route& route, const ModelFolder& folder) {
  const std::string recursive =
      absl::AsciiStrToLower(route.Parameter("recursive"));
  const auto entries =
      TreeEntries(folder, route.path, recursive == "true" || recursive == "1");
  return entries.empty() && !route.path.empty() ? EntryNotFound(route)
                                                : EntryList(entries);
}

// Python sends the paths as a form, and JavaScript as JSON.
absl::StatusOr<std::vector<std::string>> RequestedPaths(
    const Request& request) {
  std::vector<std::string> paths;
  if (!absl::StartsWith(request.Header("content-type"), "application/json")) {
    for (const auto& [name, value] : ParseParameters(request.body)) {
      if (name == "paths") paths.push_back(value);
    }
    return paths;
  }
  simdjson::dom::parser parser;
  simdjson::dom::array listed;
  if (parser.parse(request.body)["paths"].get(listed) != simdjson::SUCCESS) {
    return Error(reason::kInvalidRequest,
                 R"(the body must be like {"paths": ["config.json"]})");
  }
  for (const simdjson::dom::element item : listed) {
    if (std::string_view path; item.get(path) == simdjson::SUCCESS)
      paths.emplace_back(path);
  }
  return paths;
}

absl::StatusOr<Response> AnswerPathsInfo(const Request& request,
                                         const ModelFolder& folder) {
  ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                   RequestedPaths(request));
  std::map<std::string, std::string> all =
      TreeEntries(folder, "", /*recursive=*/true);
  std::map<std::string, std::string> found;
  for (const std::string& path : paths) found.insert(all.extract(path));
  return EntryList(found);
}

Response AnswerModelInfo(const Route& route, const ModelFolder& folder) {
  std::vector<std::string> siblings;
  for (size_t index = 0; index < folder.files().size(); ++index) {
    const OutputFile& file = folder.files()[index];
    siblings.push_back(absl::StrCat(
        R"({"rfilename":)", JsonString(file.path()), R"(,"size":)",
        file.size_bytes(), R"(,"blobId":")", folder.etag(index), R"("})"));
  }
  const std::string id = JsonString(route.repository);
  return JsonResponse(absl::StrCat(
      R"({"id":)", id, R"(,"modelId":)", id, R"(,"sha":")", folder.commit(),
      R"(","private":false,"gated":false,"tags":[],"siblings":[)",
      absl::StrJoin(siblings, ","), "]}"));
}

Response AnswerRefs(const ModelFolder& folder) {
  return JsonResponse(absl::StrCat(
      R"({"branches":[{"name":"main","ref":"refs/heads/main","targetCommit":")",
      folder.commit(), R"("}],"tags":[],"converts":[],"pullRequests":[]})"));
}

Response AnswerFile(const Route& route, const Request& request,
                    const std::shared_ptr<const ModelFolder>& folder) {
  const std::optional<size_t> index = folder->Find(route.path);
  if (!index.has_value()) return EntryNotFound(route);
  if (route.revision == folder->commit())
    return FileResponse(request, folder, *index);
  // Clients resume without If-Range, so bytes come only from an address that
  // names their commit. If the model changes, that address fails, where a
  // branch's would give the rest of another version.
  return {.status = 307,
          .headers = {
              {"Location",
               absl::StrCat("/", route.repository, "/resolve/",
                            folder->commit(), "/", UrlEncodePath(route.path))},
              {"X-Linked-Etag", absl::StrCat("\"", folder->etag(*index), "\"")},
              {"X-Linked-Size",
               absl::StrCat(folder->files()[*index].size_bytes())}}};
}

absl::StatusOr<Response> AnswerRoute(
    const Route& route, const Request& request,
    const std::shared_ptr<const ModelFolder>& folder) {
  switch (route.kind) {
    case Route::Kind::kModelInfo:
      return AnswerModelInfo(route, *folder);
    case Route::Kind::kTree:
      return AnswerTree(route, *folder);
    case Route::Kind::kPathsInfo:
      return AnswerPathsInfo(request, *folder);
    case Route::Kind::kRefs:
      return AnswerRefs(*folder);
    default:
      return AnswerFile(route, request, folder);
  }
}

}  // namespace

absl::StatusOr<Response> AnswerAsHub(
    const Route& route, const Request& request,
    const std::shared_ptr<const ModelFolder>& folder) {
  ASSIGN_OR_RETURN(Response response, AnswerRoute(route, request, folder));
  // With EntryNotFound too, so that the client remembers the file's absence.
  response.AddHeader("X-Repo-Commit", folder->commit());
  if (!folder->warnings().empty()) {
    // huggingface_hub prints the text after the semicolon, once for each topic.
    response.AddHeader(
        "X-HF-Warning",
        absl::StrCat(folder->commit(), "; ", route.repository, ": ",
                     Abbreviate(absl::StrJoin(folder->warnings(), " | "),
                                kMaxMessageBytes)));
  }
  return response;
}

Response HubError(const absl::Status& error) {
  if (HasReason(error, reason::kModelNotFound) && !IsMissingRevision(error) &&
      !IsAboutPublishedName(error))
    return HubRefusal(404, "RepoNotFound", error);
  if (HasReason(error, reason::kModelGated))
    return HubRefusal(403, "GatedRepo", error);
  if (HasReason(error, reason::kInvalidRequest))
    return HubRefusal(400, "", error);
  if (absl::IsPermissionDenied(error)) return HubRefusal(403, "", error);
  if (absl::IsUnauthenticated(error)) {
    Response response = HubRefusal(401, "", error);
    response.AddHeader("WWW-Authenticate", "Bearer");
    return response;
  }
  if (absl::IsUnavailable(error) || absl::IsCancelled(error)) {
    Response response = HubRefusal(503, "", error);
    response.AddHeader("Retry-After", "1");
    return response;
  }
  if (absl::IsInternal(error)) return HubRefusal(500, "", error);
  // The revision is gone, or cannot be served. On any other answer a client
  // that has an older version in its cache would load that in silence.
  return HubRefusal(404, "RevisionNotFound", error);
}

}  // namespace loadstone::http
