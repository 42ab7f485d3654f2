#include "server/http/bucket_protocol.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/loader/repository.h"
#include "core/remote/http/http.h"
#include "server/http/file_response.h"

namespace loadstone::http {
namespace {

// S3 gives at most this many keys in a page.
constexpr uint64_t kMaxKeys = 1000;

// XML cannot hold control characters, so they come out as Printable()'s
// escapes.
std::string TextElement(absl::string_view name, absl::string_view text) {
  return absl::StrCat(
      "<", name, ">",
      absl::StrReplaceAll(Printable(text),
                          {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}),
      "</", name, ">");
}

Response XmlResponse(absl::string_view xml) {
  return {.headers = {{"Content-Type", "application/xml"}},
          .text = absl::StrCat(R"(<?xml version="1.0" encoding="UTF-8"?>)",
                               "\n", xml)};
}

Response BucketRefusal(int status, absl::string_view code,
                       const absl::Status& error) {
  Response response = XmlResponse(
      absl::StrCat("<Error>", TextElement("Code", code),
                   TextElement("Message", error.message()), "</Error>"));
  response.status = status;
  response.outcome = error;
  return response;
}

// What a listing has, by key: the index of a file, or nothing for a prefix that
// several keys share up to the delimiter.
std::map<std::string, std::optional<size_t>> MatchingKeys(
    const Route& route, const ModelFolder& folder) {
  const std::string prefix = route.Parameter("prefix");
  const std::string delimiter = route.Parameter("delimiter");
  std::map<std::string, std::optional<size_t>> keys;
  for (size_t index = 0; index < folder.files().size(); ++index) {
    const std::string key = absl::StrCat(route.repository, "/", folder.commit(),
                                         "/", folder.files()[index].path());
    if (!key.starts_with(prefix)) continue;
    const size_t cut = delimiter.empty() ? std::string::npos
                                         : key.find(delimiter, prefix.size());
    if (cut == std::string::npos) {
      keys[key] = index;
    } else {
      keys[key.substr(0, cut + delimiter.size())] = std::nullopt;
    }
  }
  return keys;
}

absl::StatusOr<Response> ListObjects(const Route& route,
                                     const ModelFolder& folder) {
  uint64_t max_keys = kMaxKeys;
  if (route.query.contains("max-keys") &&
      !absl::SimpleAtoi(route.Parameter("max-keys"), &max_keys))
    return Error(reason::kInvalidRequest, "max-keys must be a whole number");
  max_keys = std::min(max_keys, kMaxKeys);
  const bool url_encoded = route.Parameter("encoding-type") == "url";
  const auto key_element = [url_encoded](absl::string_view name,
                                         absl::string_view key) {
    return TextElement(name,
                       url_encoded ? UrlEncodePath(key) : std::string(key));
  };

  const auto keys = MatchingKeys(route, folder);
  const std::string token = route.Parameter("continuation-token");
  auto next = keys.upper_bound(token.empty() ? route.Parameter("start-after")
                                             : UrlDecode(token));
  std::string objects;
  std::string prefixes;
  uint64_t count = 0;
  for (; next != keys.end() && count < max_keys; ++next, ++count) {
    const auto& [key, index] = *next;
    if (!index.has_value()) {
      absl::StrAppend(&prefixes, "<CommonPrefixes>", key_element("Prefix", key),
                      "</CommonPrefixes>");
      continue;
    }
    // A key holds its commit and so never changes; any fixed time will do.
    absl::StrAppend(
        &objects, "<Contents>", key_element("Key", key),
        "<LastModified>2000-01-01T00:00:00.000Z</LastModified><ETag>&quot;",
        folder.etag(*index), "&quot;</ETag><Size>",
        folder.files()[*index].size_bytes(),
        "</Size><StorageClass>STANDARD</StorageClass></Contents>");
  }
  const bool truncated = count > 0 && next != keys.end();
  return XmlResponse(absl::StrCat(
      R"(<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)",
      TextElement("Name", kBucket),
      key_element("Prefix", route.Parameter("prefix")),
      route.query.contains("delimiter")
          ? key_element("Delimiter", route.Parameter("delimiter"))
          : "",
      url_encoded ? TextElement("EncodingType", "url") : "", "<KeyCount>",
      count, "</KeyCount><MaxKeys>", max_keys, "</MaxKeys>",
      TextElement("IsTruncated", truncated ? "true" : "false"),
      truncated ? TextElement("NextContinuationToken",
                              UrlEncode(std::prev(next)->first))
                : "",
      objects, prefixes, "</ListBucketResult>"));
}

}  // namespace

std::optional<std::string> AccessKeyId(absl::string_view authorization) {
  constexpr absl::string_view kField = "Credential=";
  // The id is followed by a date, a region, "s3" and "aws4_request".
  constexpr size_t kScopeParts = 4;
  if (!absl::ConsumePrefix(&authorization, "AWS4-HMAC-SHA256 "))
    return std::nullopt;
  const size_t start = authorization.find(kField);
  if (start == absl::string_view::npos) return "";
  authorization.remove_prefix(start + kField.size());
  std::vector<absl::string_view> parts =
      absl::StrSplit(authorization.substr(0, authorization.find(',')), '/');
  parts.resize(parts.size() - std::min(parts.size(), kScopeParts));
  return absl::StrJoin(parts, "/");
}

absl::StatusOr<Response> AnswerAsBucket(
    const Route& route, const Request& request,
    const std::shared_ptr<const ModelFolder>& folder) {
  if (route.kind == Route::Kind::kListObjects)
    return ListObjects(route, *folder);
  const std::optional<size_t> index = folder->Find(route.path);
  if (!index.has_value())
    return Error(reason::kFileMissing, Quote(route.repository), " has no ",
                 Quote(route.path));
  Response response = FileResponse(request, folder, *index);
  if (!response.outcome.ok()) {
    return BucketRefusal(
        response.status,
        response.status == 412 ? "PreconditionFailed" : "InvalidRange",
        response.outcome);
  }
  response.AddHeader("Last-Modified", "Sat, 01 Jan 2000 00:00:00 GMT");
  return response;
}

Response BucketError(const absl::Status& error) {
  if (absl::IsUnauthenticated(error))
    return BucketRefusal(403, "InvalidAccessKeyId", error);
  if (absl::IsPermissionDenied(error))
    return BucketRefusal(403, "AccessDenied", error);
  if (absl::IsNotFound(error) || absl::IsAborted(error))
    return BucketRefusal(404, "NoSuchKey", error);
  if (absl::IsUnavailable(error) || absl::IsCancelled(error))
    return BucketRefusal(503, "SlowDown", error);
  if (absl::IsInternal(error) || absl::IsDataLoss(error))
    return BucketRefusal(500, "InternalError", error);
  return BucketRefusal(400, "InvalidRequest", error);
}

}  // namespace loadstone::http
