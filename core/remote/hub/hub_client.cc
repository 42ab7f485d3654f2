#include "core/remote/hub/hub_client.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/synchronization/mutex.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/remote/http/environment.h"
#include "core/remote/http/retry.h"
#include "simdjson.h"

namespace loadstone {
namespace {

constexpr int kMaxRedirects = 8;
constexpr char kCommitHeader[] = "x-repo-commit";

bool IsCommit(absl::string_view text) {
  return text.size() == 40 &&
         text.find_first_not_of("0123456789abcdef") == text.npos;
}

bool IsRepoSegment(absl::string_view name) {
  return !name.empty() && name[0] != '.' &&
         std::all_of(name.begin(), name.end(), [](char c) {
           return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
         });
}

// Git allows none of what this refuses, and a server might take dots for a
// path.
bool IsRevision(absl::string_view name) {
  return !name.empty() && name[0] != '.' && !absl::StrContains(name, "..") &&
         IsValidUtf8(name) &&
         std::none_of(name.begin(), name.end(), absl::ascii_iscntrl);
}

// Looked for as huggingface_hub does, and each time, since files rotate.
std::string Token() {
  std::string token = Variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (!token.empty()) return token;
  const std::pair<const char*, const char*> places[] = {
      {"HF_TOKEN_PATH", ""},
      {"HF_HOME", "/token"},
      {"XDG_CACHE_HOME", "/huggingface/token"},
      {"HOME", "/.cache/huggingface/token"}};
  for (const auto& [variable, rest] : places) {
    const std::string start = Variable({variable});
    if (!start.empty()) return ReadSecret(start + rest).value_or("");
  }
  return "";
}

bool IsMissingFile(const HttpResponse& response) {
  const std::string code = response.header("x-error-code");
  return code == "EntryNotFound" || (code.empty() && response.status == 404);
}

absl::Status Refusal(const HubPath& subject, const HttpResponse& response) {
  const std::string code = response.header("x-error-code");
  const std::string message = response.header("x-error-message");
  const std::string repo = Quote(subject.repo);
  if (code == "GatedRepo") {
    return Error(reason::kModelGated, "the repository ", repo,
                 " is gated; accept its terms on the hub, and set the server's "
                 "HF_TOKEN to a token of that account");
  }
  if (code == "RevisionNotFound") {
    return Error(reason::kModelNotFound, "the repository ", repo,
                 " has no revision ", Quote(subject.revision),
                 "; name a branch, a tag or a commit");
  }
  // The hub answers 401 for what is missing, so as not to give private names
  // away.
  const bool bad_token = absl::StartsWith(message, "Invalid credentials");
  if (code == "RepoNotFound" || response.status == 404 ||
      (response.status == 401 && !bad_token)) {
    return Error(reason::kModelNotFound, "the hub has no repository ", repo,
                 " that the server can see; check the name or, if it is "
                 "private, the server's HF_TOKEN");
  }
  const std::string answer =
      absl::StrCat(" (HTTP ", response.status,
                   message.empty() ? "" : " " + Quote(message), ")");
  if (response.status == 401 || response.status == 403) {
    return Error(reason::kSourceForbidden, "the hub forbids access to ", repo,
                 answer, "; check the server's HF_TOKEN and its permissions");
  }
  return Error(reason::kIoError, "the hub refused the request for ",
               Quote(subject.url()), answer,
               "; check the name, and the server's HF_ENDPOINT");
}

absl::Status Unreadable(const HubPath& subject) {
  return Error(reason::kSourceUnavailable, "the answer about ",
               Quote(subject.url()),
               " is not one that a hub gives; check the server's HF_ENDPOINT");
}

}  // namespace

absl::StatusOr<HubPath> HubPath::Parse(absl::string_view url) {
  const std::vector<std::string> segments =
      absl::StrSplit(absl::StripPrefix(url, kHubScheme), '/');
  const std::string second = segments.size() > 1 ? segments[1] : "";
  const size_t at = second.find('@');
  const std::string name = second.substr(0, at);
  std::string revision =
      at == second.npos ? "main" : UrlDecode(second.substr(at + 1));
  size_t used = 2;
  if (revision == "refs" && segments.size() >= 4 &&
      (segments[2] == "pr" || segments[2] == "convert")) {
    absl::StrAppend(&revision, "/", segments[2], "/", segments[3]);
    used = 4;
  }
  if (!IsRepoSegment(segments[0]) || !IsRepoSegment(name) ||
      !IsRevision(revision)) {
    return Error(reason::kInvalidPath, Quote(url),
                 " does not name a model on the hub; write "
                 "hf://ORG/REPO[@REV][/FILE]");
  }
  ASSIGN_OR_RETURN(std::string path,
                   NormalizePath(absl::StrJoin(segments.begin() + used,
                                               segments.end(), "/")));
  return HubPath{JoinPath(segments[0], name), std::move(revision),
                 std::move(path)};
}

std::string HubPath::url() const {
  return JoinPath(absl::StrCat(kHubScheme, repo, "@", UrlEncode(revision)),
                  path);
}

bool HubPath::is_pinned() const { return IsCommit(revision); }

// Keeps the signed address that the hub redirects to, until it stops working.
class HubClient::FileFetcher {
 public:
  FileFetcher(std::shared_ptr<HubClient> hub, HubPath file, uint64_t size)
      : hub_(std::move(hub)), file_(std::move(file)), size_(size) {}

  absl::Status Fetch(const RangeRequest& range, const Context& context) {
    const std::string hub_url = hub_->FileUrl(file_);
    const std::string known = SwapAddress(std::nullopt);
    HttpRequest request = {.url = known.empty() ? hub_url : known};
    AskForRange(range, file_.url(), size_, /*etag=*/"", request);
    const absl::StatusOr<HttpResponse> response =
        hub_->SendOnce(file_, request, context);
    const bool worked = response.ok() && response->ok();
    SwapAddress(worked && request.url != hub_url ? request.url : "");
    if (worked || !response.ok()) return response.status();
    if (request.url != hub_url && response->header("x-error-code").empty()) {
      return TransientError(absl::StrCat("the hub's storage answered HTTP ",
                                         response->status, " for ",
                                         Quote(file_.url())));
    }
    return Refusal(file_, *response);
  }

 private:
  // Returns the address, and replaces it if given another.
  std::string SwapAddress(std::optional<std::string> address) {
    const absl::MutexLock lock(&mutex_);
    return address ? std::exchange(address_, *std::move(address)) : address_;
  }

  const std::shared_ptr<HubClient> hub_;
  const HubPath file_;
  const uint64_t size_;
  absl::Mutex mutex_;
  std::string address_;
};

absl::StatusOr<std::shared_ptr<HubClient>> HubClient::FromEnvironment() {
  std::shared_ptr<HubClient> client(new HubClient());
  ASSIGN_OR_RETURN(client->endpoint_,
                   UrlVariable({"HF_ENDPOINT"}, "https://huggingface.co"));
  const std::string offline =
      absl::AsciiStrToUpper(Variable({"HF_HUB_OFFLINE"}));
  client->offline_ = offline == "1" || offline == "ON" || offline == "YES" ||
                     offline == "TRUE";
  return client;
}

std::string HubClient::FileUrl(const HubPath& file) const {
  return absl::StrCat(endpoint_, "/", file.repo, "/resolve/",
                      UrlEncode(file.revision), "/", UrlEncodePath(file.path));
}

absl::StatusOr<HttpResponse> HubClient::SendOnce(const HubPath& subject,
                                                 HttpRequest& request,
                                                 const Context& context) {
  if (offline_) {
    return Error(reason::kSourceUnavailable, Quote(subject.url()),
                 " is not wholly in the disk cache, and HF_HUB_OFFLINE is set; "
                 "prefetch it with the server online");
  }
  request.headers["accept-encoding"] = "identity";
  request.ca_file = Variable({"SSL_CERT_FILE"});
  std::string commit;
  for (int hop = 0; hop <= kMaxRedirects; ++hop) {
    request.headers.erase("authorization");
    if (const std::string token = Token();
        !token.empty() && SameOrigin(request.url, endpoint_)) {
      request.headers["authorization"] = "Bearer " + token;
    }
    ASSIGN_OR_RETURN(HttpResponse response,
                     http_.Send("the hub", request, context));
    // Only the hub knows the commit, and not the storage that it redirects to.
    if (commit.empty()) commit = response.header(kCommitHeader);
    response.headers[kCommitHeader] = commit;
    if (response.location.empty() ||
        (request.method == "HEAD" &&
         response.headers.contains("x-linked-size"))) {
      return response;
    }
    if (!absl::StartsWithIgnoreCase(response.location, "https://") &&
        absl::StartsWithIgnoreCase(request.url, "https://")) {
      break;
    }
    request.url = response.location;
  }
  return Error(reason::kSourceUnavailable, "the hub redirects ",
               Quote(subject.url()),
               " in a loop or away from HTTPS; check the server's HF_ENDPOINT");
}

absl::StatusOr<HubClient::Listing> HubClient::List(const HubPath& revision,
                                                   const Context& context) {
  const auto attempt = [&] {
    HttpRequest request = {.url = absl::StrCat(endpoint_, "/api/models/",
                                               revision.repo, "/revision/",
                                               UrlEncode(revision.revision))};
    return SendOnce(revision, request, context);
  };
  ASSIGN_OR_RETURN(const HttpResponse response,
                   RetryFor<HttpResponse>(attempt, context));
  if (!response.ok()) return Refusal(revision, response);
  simdjson::dom::parser parser;
  const auto answer = parser.parse(response.body);
  std::string_view text;
  simdjson::dom::array files;
  if (answer["sha"].get(text) || answer["siblings"].get(files) ||
      !IsCommit(std::string(text))) {
    return Unreadable(revision);
  }
  Listing listing = {std::string(text)};
  for (const simdjson::dom::element file : files) {
    if (file["rfilename"].get(text)) return Unreadable(revision);
    listing.paths.emplace_back(text);
  }
  return listing;
}

absl::StatusOr<HubClient::Lookup> HubClient::Find(const HubPath& file,
                                                  const Context& context) {
  const auto attempt = [&] {
    HttpRequest request = {.method = "HEAD", .url = FileUrl(file)};
    return SendOnce(file, request, context);
  };
  ASSIGN_OR_RETURN(const HttpResponse response,
                   RetryFor<HttpResponse>(attempt, context));
  const std::string commit = response.header(kCommitHeader);
  if (IsMissingFile(response)) return Lookup{IsCommit(commit) ? commit : ""};
  if (response.status >= 400) return Refusal(file, response);
  // The "linked" headers describe a large file, and the plain ones its pointer.
  const auto header = [&](const std::string& linked, const std::string& plain) {
    return response.header(response.headers.contains(linked) ? linked : plain);
  };
  HubFile found = {.etag = BareEtag(header("x-linked-etag", "etag"))};
  if (!IsCommit(commit) || (file.is_pinned() && commit != file.revision) ||
      !absl::SimpleAtoi(header("x-linked-size", "content-length"),
                        &found.size)) {
    return Unreadable(file);
  }
  if (found.etag.empty()) found.etag = commit;
  return Lookup{commit, std::move(found)};
}

Fetcher HubClient::MakeFetcher(const HubPath& file, uint64_t size) {
  return std::bind_front(
      &FileFetcher::Fetch,
      std::make_shared<FileFetcher>(shared_from_this(), file, size));
}

}  // namespace loadstone
