#include "core/remote/hub/hub_client.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/synchronization/mutex.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/remote/http/environment.h"
#include "core/remote/http/retry.h"
#include "core/remote/hub/hub_errors.h"
#include "simdjson.h"

namespace loadstone {
namespace {

constexpr char kPublicHub[] = "https://huggingface.co";
constexpr int kMaxRedirects = 8;
constexpr size_t kMaxKeptFetchers = 4096;
constexpr char kCommitHeader[] = "x-repo-commit";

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

bool LeavesHttps(const std::string& from, const std::string& to) {
  return absl::StartsWithIgnoreCase(from, "https://") &&
         !absl::StartsWithIgnoreCase(to, "https://");
}

absl::Status BadRedirect(const HubPath& subject) {
  return Error(reason::kSourceUnavailable, "the hub redirects ",
               Quote(subject.url()),
               " in a loop or away from HTTPS; check the server's HF_ENDPOINT");
}

// The size and ETag that a HEAD would give, from an entry of a listing. Mirrors
// may leave them out, and a gated repository's hashes may be asterisks.
std::optional<HubFile> DescribeSibling(simdjson::dom::element sibling) {
  const bool is_large = sibling["lfs"].is_object();
  const auto hash = is_large ? sibling["lfs"]["sha256"] : sibling["blobId"];
  const auto size = is_large ? sibling["lfs"]["size"] : sibling["size"];
  HubFile file;
  std::string_view etag;
  if (hash.get(etag) || size.get(file.size) || etag.empty() ||
      !absl::c_all_of(etag, absl::ascii_isxdigit)) {
    return std::nullopt;
  }
  file.etag = etag;
  return file;
}

}  // namespace

// Fetches ranges of one file. Every request to the hub counts against a quota,
// so this asks once for the file's address in storage, and keeps that until it
// stops working.
class HubClient::FileFetcher {
 public:
  FileFetcher(HubClient& hub, HubPath file, uint64_t size)
      : hub_(hub), file_(std::move(file)), size_(size) {}

  absl::Status Fetch(const RangeRequest& range, const Context& context) {
    std::string address = hub_.FileUrl(file_);
    // A file that takes one request is not worth a second.
    if (range.end - range.begin < size_) {
      ASSIGN_OR_RETURN(address, Address(context));
    }
    HttpRequest request = {.url = address};
    AskForRange(range, file_.url(), size_, /*etag=*/"", request);
    const absl::StatusOr<HttpResponse> response =
        hub_.SendOnce(file_, request, nullptr, context);
    if (response.ok() && response->ok()) return absl::OkStatus();
    if (context.Check().ok()) Forget(address);
    RETURN_IF_ERROR(response.status());
    if (request.url == hub_.FileUrl(file_) || response->status == 402 ||
        response->headers.contains("x-error-code")) {
      return HubRefusal(file_, *response);
    }
    return TransientError(absl::StrCat("the hub's storage answered HTTP ",
                                       response->status, " for ",
                                       Quote(file_.url())));
  }

 private:
  // Concurrent callers wait for one request to the hub.
  absl::StatusOr<std::string> Address(const Context& context) {
    {
      const auto is_idle = [this] { return !locating_; };
      const absl::MutexLock lock(&mutex_);
      while (
          !mutex_.AwaitWithTimeout(absl::Condition(&is_idle), kPollInterval)) {
        RETURN_IF_ERROR(context.Check());
      }
      if (!address_.empty()) return address_;
      locating_ = true;
    }
    absl::StatusOr<std::string> address = hub_.Locate(file_, context);
    const absl::MutexLock lock(&mutex_);
    locating_ = false;
    address_ = address.value_or("");
    return address;
  }

  // Leaves alone an address that another download has renewed since.
  void Forget(const std::string& address) {
    const absl::MutexLock lock(&mutex_);
    if (address_ == address) address_.clear();
  }

  HubClient& hub_;
  const HubPath file_;
  const uint64_t size_;
  absl::Mutex mutex_;
  std::string address_;
  bool locating_ = false;
};

bool IsHubOrigin(const std::string& url, const std::string& endpoint) {
  return SameOrigin(url, endpoint) || SameOrigin(url, kPublicHub) ||
         SameOrigin(url, "https://hf.co");
}

absl::StatusOr<std::shared_ptr<HubClient>> HubClient::FromEnvironment() {
  std::shared_ptr<HubClient> client(new HubClient());
  ASSIGN_OR_RETURN(client->endpoint_, UrlVariable({"HF_ENDPOINT"}, kPublicHub));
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
                                                 const RedirectFilter& is_final,
                                                 const Context& context) {
  if (offline_) {
    return Error(reason::kSourceUnavailable, Quote(subject.url()),
                 " is not wholly in the disk cache, and HF_HUB_OFFLINE is set; "
                 "prefetch it with the server online");
  }
  request.headers["accept-encoding"] = "identity";
  request.ca_file = Variable({"SSL_CERT_FILE"});
  request.explain = [](const HttpResponse& answer) {
    return answer.header("x-error-message");
  };
  std::string commit;
  for (int hop = 0; hop <= kMaxRedirects; ++hop) {
    request.headers.erase("authorization");
    if (const std::string token = Token();
        !token.empty() && IsHubOrigin(request.url, endpoint_)) {
      request.headers["authorization"] = "Bearer " + token;
    }
    ASSIGN_OR_RETURN(HttpResponse response,
                     http_.Send("the hub", request, context));
    // Only the hub knows the commit, and not the storage that it redirects to.
    if (commit.empty()) commit = response.header(kCommitHeader);
    response.headers[kCommitHeader] = commit;
    if (response.location.empty() || (is_final && is_final(response))) {
      return response;
    }
    if (LeavesHttps(request.url, response.location)) break;
    request.url = response.location;
  }
  return BadRedirect(subject);
}

absl::StatusOr<HttpResponse> HubClient::Send(const HubPath& subject,
                                             const HttpRequest& request,
                                             const RedirectFilter& is_final,
                                             const Context& context) {
  const auto attempt = [&] {
    HttpRequest copy = request;
    return SendOnce(subject, copy, is_final, context);
  };
  return RetryFor<HttpResponse>(attempt, context);
}

absl::StatusOr<HubClient::Listing> HubClient::List(const HubPath& revision,
                                                   const ReserveMemory& reserve,
                                                   const Context& context) {
  // The text, the parser's tables and the result take this many times the text.
  constexpr uint64_t kGrowth = 8;
  const HttpRequest request = {
      .url =
          absl::StrCat(endpoint_, "/api/models/", revision.repo, "/revision/",
                       UrlEncode(revision.revision), "?blobs=true"),
      .reserve = [&](uint64_t bytes) { return reserve(kGrowth * bytes); }};
  ASSIGN_OR_RETURN(const HttpResponse response,
                   Send(revision, request, nullptr, context));
  if (!response.ok()) return HubRefusal(revision, response);
  simdjson::dom::parser parser;
  const auto answer = parser.parse(response.body);
  std::string_view text;
  simdjson::dom::array siblings;
  if (answer["sha"].get(text) || answer["siblings"].get(siblings) ||
      !IsCommit(std::string(text))) {
    return UnreadableHubAnswer(revision);
  }
  Listing listing = {std::string(text)};
  HubPath largest = {revision.repo, listing.commit};
  uint64_t largest_size = 0;
  for (const simdjson::dom::element sibling : siblings) {
    if (sibling["rfilename"].get(text)) return UnreadableHubAnswer(revision);
    const std::string path(text);
    if (path.empty() || NormalizePath(path).value_or("") != path) continue;
    listing.files[path] = DescribeSibling(sibling);
    if (uint64_t size = 0; !sibling["size"].get(size) && size >= largest_size) {
      largest.path = path;
      largest_size = size;
    }
  }
  // Anyone may list a gated repository and read its model card. Only a request
  // for the weights shows whether the server has access.
  if (answer["gated"].is_string() && !largest.path.empty()) {
    RETURN_IF_ERROR(Find(largest, context).status());
  }
  return listing;
}

absl::StatusOr<HubClient::Lookup> HubClient::Find(const HubPath& file,
                                                  const Context& context) {
  const auto describes_file = [](const HttpResponse& redirect) {
    return redirect.headers.contains("x-linked-size");
  };
  ASSIGN_OR_RETURN(const HttpResponse response,
                   Send(file, {.method = "HEAD", .url = FileUrl(file)},
                        describes_file, context));
  const std::string commit = response.header(kCommitHeader);
  if (IsMissingFile(response)) return Lookup{IsCommit(commit) ? commit : ""};
  if (response.status >= 400) return HubRefusal(file, response);
  if (!IsCommit(commit) || (file.is_pinned() && commit != file.revision)) {
    return UnreadableHubAnswer(file);
  }
  // The "linked" headers describe a large file, and the plain ones its pointer.
  const auto header = [&](const std::string& linked, const std::string& plain) {
    return response.header(response.headers.contains(linked) ? linked : plain);
  };
  HubFile found = {.etag = BareEtag(header("x-linked-etag", "etag"))};
  if (!absl::SimpleAtoi(header("x-linked-size", "content-length"),
                        &found.size)) {
    ASSIGN_OR_RETURN(found.size,
                     Measure({file.repo, commit, file.path}, context));
  }
  if (found.etag.empty()) found.etag = commit;
  return Lookup{commit, std::move(found)};
}

absl::StatusOr<uint64_t> HubClient::Measure(const HubPath& file,
                                            const Context& context) {
  const auto attempt = [&]() -> absl::StatusOr<uint64_t> {
    uint64_t received = 0;
    HttpRequest request = {.url = FileUrl(file),
                           .headers = {{"range", "bytes=0-0"}}};
    request.sink = [&](const HttpResponse& response, absl::string_view bytes) {
      received += bytes.size();
      return !response.headers.contains("content-length");
    };
    ASSIGN_OR_RETURN(const HttpResponse response,
                     SendOnce(file, request, nullptr, context));
    // Only an empty file has no first byte.
    if (response.status == 416) return 0;
    if (!response.ok()) return HubRefusal(file, response);
    const std::string range = response.header("content-range");
    uint64_t size = 0;
    if (response.status == 200 && range.empty()) {  // The whole file.
      return absl::SimpleAtoi(response.header("content-length"), &size)
                 ? size
                 : received;
    }
    if (absl::SimpleAtoi(BaseName(range), &size)) return size;
    return UnreadableHubAnswer(file);
  };
  return RetryFor<uint64_t>(attempt, context);
}

absl::StatusOr<std::string> HubClient::Locate(const HubPath& file,
                                              const Context& context) {
  // A redirect without the commit is a mirror's, to another hub.
  const auto leads_to_storage = [this](const HttpResponse& redirect) {
    return redirect.headers.contains("x-linked-size") ||
           (!redirect.header(kCommitHeader).empty() &&
            !IsHubOrigin(redirect.location, endpoint_));
  };
  // The hub signs the address for the request's Range, if that has one.
  HttpRequest request = {.method = "HEAD", .url = FileUrl(file)};
  ASSIGN_OR_RETURN(const HttpResponse response,
                   SendOnce(file, request, leads_to_storage, context));
  if (response.status >= 400) return HubRefusal(file, response);
  if (response.location.empty()) return request.url;
  if (LeavesHttps(request.url, response.location)) return BadRedirect(file);
  return response.location;
}

Fetcher HubClient::MakeFetcher(const HubPath& file, uint64_t size) {
  const absl::MutexLock lock(&mutex_);
  if (fetchers_.size() >= kMaxKeptFetchers) fetchers_.clear();
  std::shared_ptr<FileFetcher>& fetcher = fetchers_[{file.url(), size}];
  if (fetcher == nullptr)
    fetcher = std::make_shared<FileFetcher>(*this, file, size);
  // `self` keeps alive the client that the fetcher refers to.
  return [self = shared_from_this(), fetcher](const RangeRequest& range,
                                              const Context& context) {
    return fetcher->Fetch(range, context);
  };
}

}  // namespace loadstone
