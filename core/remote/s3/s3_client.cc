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

// Wider than AWS's rule, as other servers and old buckets are.
bool IsBucketName(absl::string_view name) {
  return !name.empty() && absl::ascii_isalnum(name[0]) &&
         std::all_of(name.begin(), name.end(), [](char c) {
           return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
         });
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

absl::StatusOr<std::shared_ptr<S3Client>> S3Client::FromEnvironment() {
  std::shared_ptr<S3Client> client(new S3Client());
  client->region_ = Variable({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (client->region_.empty()) client->region_ = "us-east-1";
  ASSIGN_OR_RETURN(client->endpoint_,
                   UrlVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"},
                               AwsEndpoint("s3", client->region_)));
  ASSIGN_OR_RETURN(client->credentials_, AwsCredentials::FromEnvironment(
                                             client->http_, client->region_));
  return client;
}

absl::StatusOr<HttpResponse> S3Client::SendOnce(const Request& request,
                                                const Context& context) {
  ASSIGN_OR_RETURN(const AwsKeys keys, credentials_->Get(context));
  // Older releases of libcurl sign the URL as it is given, and do not add the
  // payload's hash. So: canonical encoding, a sorted query, and that header.
  HttpRequest http = request.http;
  http.url = absl::StrCat(
      endpoint_, "/",
      UrlEncodePath(JoinPath(request.path.bucket, request.path.key)));
  const char* separator = "?";
  for (const auto& [name, value] : request.query) {
    absl::StrAppend(&http.url, std::exchange(separator, "&"), name, "=",
                    UrlEncode(value));
  }
  http.headers.emplace(kPayloadHash, Sha256Hex(http.body));
  if (http.method == "PUT" || http.method == "POST") {
    http.headers.emplace("content-type", "application/octet-stream");
  }
  if (!keys.session_token.empty()) {
    http.headers["x-amz-security-token"] = keys.session_token;
  }
  http.aws_region = region_;
  http.aws_key_id = keys.id;
  http.aws_secret = keys.secret;
  http.ca_file = AwsCaFile();
  ASSIGN_OR_RETURN(HttpResponse response, http_.Send("S3", http, context));

  // The answer to a POST can turn into an error after its status is sent.
  if (response.ok() && http.method != "POST") return response;
  const std::string code = ErrorCode(response);
  // The answer to a HEAD has no body to give the code.
  const bool expired =
      keys.expiry != absl::InfiniteFuture() &&
      (code == "ExpiredToken" || code == "TokenRefreshRequired" ||
       (response.status == 400 && http.method == "HEAD"));
  if (expired) credentials_->Reject(keys);
  if (expired || code == "RequestTimeout" ||
      (response.ok() && (!code.empty() || ParseXml(response.body).empty()))) {
    return TransientError(absl::StrCat("S3 answered HTTP ", response.status,
                                       " with the error ", Quote(code)));
  }
  return response;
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
      " (HTTP ", response.status, code.empty() ? "" : " " + Quote(code), ")");
  const std::string region = response.header("x-amz-bucket-region");
  if (code == "NoSuchBucket") {
    return Error(reason::kModelNotFound, "there is no bucket ",
                 Quote(request.path.bucket), "; check its name");
  }
  if (response.status == 401 || response.status == 403) {
    return Error(reason::kSourceForbidden, "S3 forbids the server's ", subject,
                 "; check its AWS credentials and the bucket's policy (without "
                 "s3:ListBucket, a missing key looks like this too)");
  }
  if (!region.empty() && region != region_) {
    return Error(reason::kInvalidConfiguration, "the bucket ",
                 Quote(request.path.bucket), " is in the region ",
                 Quote(region), "; set the server's AWS_REGION to it");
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
  ASSIGN_OR_RETURN(const HttpResponse response, Send(request, context));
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
