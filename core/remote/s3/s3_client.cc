#include "core/remote/s3/s3_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/remote/http/environment.h"
#include "core/remote/http/retry.h"
#include "core/remote/s3/xml.h"

namespace loadstone {
namespace {

constexpr char kPayloadHash[] = "x-amz-content-sha256";
constexpr size_t kMaxKnownBuckets = 4096;

// Wider than AWS's rule, as other servers and old buckets are.
bool IsBucketName(absl::string_view name) {
  return !name.empty() && absl::ascii_isalnum(name[0]) &&
         std::all_of(name.begin(), name.end(), [](char c) {
           return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
         });
}

// Whether `name` can be one label of a host's name. A bucket with dots could
// not: certificates do not cover it, and it would choose another subdomain.
bool IsHostLabel(absl::string_view name) {
  return !name.empty() && name.size() <= 63 && name.back() != '-' &&
         std::all_of(name.begin(), name.end(), [](char c) {
           return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-';
         });
}

// The bucket's region, if the response says that the request went to another.
std::string OtherRegion(const HttpResponse& response,
                        const std::string& tried) {
  if (response.status != 400 && response.status / 100 != 3) return "";
  std::string region = response.header("x-amz-bucket-region");
  if (region.empty()) region = TextOf(ParseXml(response.body), "Region");
  return region != tried && IsHostLabel(region) ? region : "";
}

std::string ErrorCode(const HttpResponse& response) {
  return TextOf(ParseXml(response.body), "Code");
}

bool IsMissingKey(const HttpResponse& response) {
  return response.status == 404 && ErrorCode(response) != "NoSuchBucket";
}

absl::Status Unreadable(const S3Path& path) {
  return Error(
      reason::kSourceUnavailable, "the answer about ", Quote(path.url()),
      " is not one that S3 gives; check the server's AWS_ENDPOINT_URL");
}

struct ListPage {
  std::vector<S3Object> objects;
  std::vector<std::string> folders;
  // Empty on the last page.
  std::string next_token;
};

std::optional<ListPage> ParseListPage(absl::string_view body) {
  const std::vector<XmlElement> elements = ParseXml(body);
  if (elements.empty() || elements.back().name != "ListBucketResult") return {};
  const bool encoded = TextOf(elements, "EncodingType") == "url";
  ListPage page;
  S3Object object;
  for (const auto& [name, text] : elements) {
    if (name == "Key" || name == "Prefix") {
      object.key =
          encoded ? UrlDecode(absl::StrReplaceAll(text, {{"+", " "}})) : text;
    } else if (name == "ETag") {
      object.etag = BareEtag(text);
    } else if (name == "CommonPrefixes") {
      page.folders.push_back(std::exchange(object, {}).key);
    } else if (name == "Contents") {
      page.objects.push_back(std::exchange(object, {}));
    } else if ((name == "Size" && !absl::SimpleAtoi(text, &object.size)) ||
               (name == "LastModified" &&
                !absl::ParseTime(absl::RFC3339_full, text, &object.modified,
                                 nullptr))) {
      return std::nullopt;
    }
  }
  if (TextOf(elements, "IsTruncated") == "true") {
    page.next_token = TextOf(elements, "NextContinuationToken");
    if (page.next_token.empty()) return std::nullopt;
  }
  return page;
}

}  // namespace

absl::StatusOr<S3Path> S3Path::Parse(absl::string_view url) {
  const std::pair<std::string, absl::string_view> parts = absl::StrSplit(
      absl::StripPrefix(url, kS3Scheme), absl::MaxSplits('/', 1));
  if (!IsBucketName(parts.first)) {
    return Error(reason::kInvalidPath, Quote(url),
                 " does not name a bucket; write s3://BUCKET/KEY");
  }
  ASSIGN_OR_RETURN(std::string key, NormalizePath(parts.second));
  return S3Path{parts.first, std::move(key)};
}

std::string S3Path::url() const { return kS3Scheme + JoinPath(bucket, key); }

absl::StatusOr<std::shared_ptr<S3Client>> S3Client::FromEnvironment(
    const S3Options& options) {
  std::shared_ptr<S3Client> client(new S3Client());
  ASSIGN_OR_RETURN(client->settings_,
                   AwsSettings::Read(options, client->http_));
  client->credentials_ =
      std::make_unique<AwsCredentials>(client->settings_.keys);
  return client;
}

std::string S3Client::EndpointIn(const std::string& region) const {
  return settings_.endpoint.empty() ? AwsEndpoint("s3", region)
                                    : settings_.endpoint;
}

std::string S3Client::UrlOf(const S3Path& path,
                            const std::string& region) const {
  std::string url = EndpointIn(region);
  if (!settings_.virtual_hosts || !IsHostLabel(path.bucket)) {
    return absl::StrCat(url, "/",
                        UrlEncodePath(JoinPath(path.bucket, path.key)));
  }
  url.insert(url.find("://") + 3, path.bucket + ".");
  return absl::StrCat(url, "/", UrlEncodePath(path.key));
}

std::string S3Client::BucketRegion(const std::string& bucket) {
  const absl::MutexLock lock(&mutex_);
  const auto found = regions_.find(bucket);
  return found == regions_.end() ? settings_.region : found->second;
}

absl::StatusOr<HttpResponse> S3Client::SendOnce(const Request& request,
                                                const Context& context) {
  const std::string guess = BucketRegion(request.path.bucket);
  ASSIGN_OR_RETURN(HttpResponse response, SendTo(guess, request, context));
  // Only the region is taken from a redirect, never its host.
  const std::string region = OtherRegion(response, guess);
  if (region.empty()) return response;
  {
    const absl::MutexLock lock(&mutex_);
    if (regions_.size() >= kMaxKnownBuckets) regions_.clear();
    regions_[request.path.bucket] = region;
  }
  return SendTo(region, request, context);
}

absl::StatusOr<HttpResponse> S3Client::SendTo(const std::string& region,
                                              const Request& request,
                                              const Context& context) {
  ASSIGN_OR_RETURN(const AwsKeys keys, credentials_->Get(context));
  // Older releases of libcurl sign the URL as it is given, and do not add the
  // payload's hash. So: canonical encoding, a sorted query, and that header.
  HttpRequest http = request.http;
  http.url = UrlOf(request.path, region);
  const char* separator = "?";
  for (const auto& [name, value] : request.query) {
    absl::StrAppend(&http.url, std::exchange(separator, "&"), name, "=",
                    UrlEncode(value));
  }
  http.headers.emplace(kPayloadHash, Sha256Hex(http.body));
  if (http.method == "PUT" || http.method == "POST") {
    http.headers.emplace("content-type", "application/octet-stream");
  }
  SignWith(keys, region, "s3", http);
  http.ca_file = AwsCaFile();
  http.explain = [](const HttpResponse& answer) {
    return TextOf(ParseXml(answer.body), "Message");
  };
  ASSIGN_OR_RETURN(HttpResponse response, http_.Send("S3", http, context));

  // The answer to a POST can turn into an error after its status is sent.
  if (response.ok() && http.method != "POST") return response;
  const std::string code = ErrorCode(response);
  bool is_transient =
      code == "RequestTimeout" ||
      (response.ok() && (!code.empty() || ParseXml(response.body).empty()));
  if (code == "ExpiredToken" || code == "TokenRefreshRequired") {
    ASSIGN_OR_RETURN(is_transient, credentials_->Replace(keys, context));
  }
  if (!is_transient) return response;
  return TransientError(
      "S3 answered " +
      DescribeAwsError(response.status, ParseXml(response.body)));
}

absl::StatusOr<HttpResponse> S3Client::Send(const Request& request,
                                            const Context& context) {
  return RetryFor<HttpResponse>([&] { return SendOnce(request, context); },
                                context);
}

absl::Status S3Client::Refusal(const Request& request,
                               const HttpResponse& response) const {
  const std::string code = ErrorCode(response);
  const auto prefix = request.query.find("prefix");
  const std::string subject = absl::StrCat(
      prefix != request.query.end() ? "LIST" : request.http.method, " of ",
      Quote(prefix != request.query.end()
                ? S3Path{request.path.bucket, prefix->second}.url()
                : request.path.url()),
      " (", DescribeAwsError(response.status, ParseXml(response.body)),
      "), made with ", settings_.keys_name);
  const std::string region = response.header("x-amz-bucket-region");
  if (code == "NoSuchBucket") {
    return Error(reason::kModelNotFound, "there is no bucket ",
                 Quote(request.path.bucket), "; check its name");
  }
  if (code == "ExpiredToken" || code == "TokenRefreshRequired" ||
      code == "InvalidToken") {
    return Error(reason::kSourceForbidden, "S3 refused the server's ", subject,
                 "; give the server a fresh session token, or a kind of "
                 "credentials that it can renew");
  }
  if (code == "PathStyleRequestNotAllowed" ||
      code == "SecondLevelDomainForbidden") {
    return Error(reason::kInvalidConfiguration, "S3 refused the server's ",
                 subject, "; start the server with --s3-virtual-hosts");
  }
  if (response.status == 401 || response.status == 403) {
    return Error(reason::kSourceForbidden, "S3 forbids the server's ", subject,
                 "; check its AWS credentials and the bucket's policy (without "
                 "s3:ListBucket, a missing key looks like this too)");
  }
  if (response.status / 100 == 3 && !region.empty()) {
    return Error(reason::kInvalidConfiguration, "the bucket ",
                 Quote(request.path.bucket), " is in the region ",
                 Quote(region),
                 ", which the server's endpoint does not serve; unset "
                 "AWS_ENDPOINT_URL, or set it and AWS_REGION for that region");
  }
  return Error(reason::kIoError, "S3 refused the server's ", subject,
               "; check the name, and the server's AWS settings");
}

absl::StatusOr<HttpResponse> S3Client::Call(const Request& request,
                                            const Context& context) {
  ASSIGN_OR_RETURN(HttpResponse response, Send(request, context));
  if (!response.ok()) return Refusal(request, response);
  return response;
}

absl::StatusOr<std::optional<S3Object>> S3Client::Head(const S3Path& path,
                                                       const Context& context) {
  const Request request = {.path = path, .http = {.method = "HEAD"}};
  ASSIGN_OR_RETURN(HttpResponse response, Send(request, context));
  if (!response.ok() && !IsMissingKey(response)) {
    // The answer to a HEAD has no body to give the cause. A GET's has, and by
    // it Send() may even mend the cause: expired keys, or the wrong region.
    Request get = {.path = path, .http = {.headers = {{"range", "bytes=0-0"}}}};
    get.http.sink = [](const HttpResponse&, absl::string_view) {
      return false;
    };
    ASSIGN_OR_RETURN(response, Send(get, context));
    if (response.ok() || response.status == 416) {
      ASSIGN_OR_RETURN(response, Send(request, context));
    }
  }
  if (IsMissingKey(response)) return std::nullopt;
  if (!response.ok()) return Refusal(request, response);
  S3Object object = {.key = path.key,
                     .etag = BareEtag(response.header("etag")),
                     .modified = absl::FromTimeT(curl_getdate(
                         response.header("last-modified").c_str(), nullptr))};
  if (absl::SimpleAtoi(response.header("content-length"), &object.size)) {
    return object;
  }
  return Unreadable(path);
}

absl::StatusOr<std::optional<std::string>> S3Client::Get(
    const S3Path& path, const Context& context) {
  const Request request = {.path = path};
  ASSIGN_OR_RETURN(HttpResponse response, Send(request, context));
  if (IsMissingKey(response)) return std::nullopt;
  if (!response.ok()) return Refusal(request, response);
  return std::move(response.body);
}

absl::Status S3Client::Delete(const S3Path& path, const Context& context) {
  const Request request = {.path = path, .http = {.method = "DELETE"}};
  ASSIGN_OR_RETURN(const HttpResponse response, Send(request, context));
  if (response.ok() || IsMissingKey(response)) return absl::OkStatus();
  return Refusal(request, response);
}

absl::Status S3Client::List(
    const S3Path& folder, const std::string& after,
    const std::function<bool(const S3Object&)>& visit, const Context& context,
    const std::function<bool(const std::string&)>& visit_folder) {
  Request request = {.path = {folder.bucket},
                     .query = {{"delimiter", "/"},
                               {"encoding-type", "url"},
                               {"list-type", "2"},
                               {"prefix", folder.key}}};
  if (!after.empty()) request.query["start-after"] = after;
  while (true) {
    ASSIGN_OR_RETURN(const HttpResponse response, Call(request, context));
    const std::optional<ListPage> page = ParseListPage(response.body);
    if (!page) return Unreadable(folder);
    for (const S3Object& object : page->objects) {
      // Consoles mark a folder with an empty object under the folder's own key.
      if (!object.key.starts_with(folder.key) || object.key.ends_with('/')) {
        continue;
      }
      if (!visit(object)) return absl::OkStatus();
    }
    for (const std::string& key : page->folders) {
      if (visit_folder && key.size() > folder.key.size() + 1 &&
          key.starts_with(folder.key) && key.ends_with('/') &&
          !visit_folder(key.substr(0, key.size() - 1))) {
        return absl::OkStatus();
      }
    }
    if (page->next_token.empty()) return absl::OkStatus();
    std::string& token = request.query["continuation-token"];
    if (token == page->next_token) return Unreadable(folder);
    token = page->next_token;
  }
}

absl::Status S3Client::Fetch(const S3Path& path, uint64_t size,
                             const std::string& etag, const RangeRequest& range,
                             const Context& context) {
  Request request = {.path = path};
  AskForRange(range, path.url(), size, etag, request.http);
  if (!etag.empty()) {
    request.http.headers["if-match"] = absl::StrCat("\"", etag, "\"");
  }
  ASSIGN_OR_RETURN(const HttpResponse response, SendOnce(request, context));
  if (response.status == 404 || response.status == 412 ||
      response.status == 416) {
    return RemoteFileChanged(path.url());
  }
  return response.ok() ? absl::OkStatus() : Refusal(request, response);
}

}  // namespace loadstone
