#include "core/remote/s3/aws_key_services.h"

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/time/time.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/remote/http/environment.h"
#include "core/remote/http/retry.h"
#include "core/remote/http/time_limit.h"
#include "core/remote/s3/xml.h"
#include "simdjson.h"

namespace loadstone {
namespace {

// Token files rotate, so they are read for each use.
absl::StatusOr<std::string> ReadToken(const std::string& path,
                                      const std::string& setting) {
  std::optional<std::string> token = ReadSecret(path);
  if (token) return *std::move(token);
  return Error(reason::kSourceForbidden,
               "the server cannot read the file that ", setting,
               " names; mount the token there");
}

// `field` gives the answer's text for a name.
absl::StatusOr<AwsKeys> KeysFrom(
    absl::string_view service, const char* token_field,
    const std::function<std::string(const char*)>& field) {
  AwsKeys keys = {field("AccessKeyId"), field("SecretAccessKey"),
                  field(token_field)};
  const std::string expiry = field("Expiration");
  if (keys.id.empty() || keys.secret.empty() ||
      !(expiry.empty() ||
        absl::ParseTime(absl::RFC3339_full, expiry, &keys.expiry, nullptr))) {
    return TransientError(absl::StrCat(service, " sent no usable credentials"));
  }
  return keys;
}

absl::StatusOr<AwsKeys> KeysFromJson(absl::string_view service,
                                     const std::string& body) {
  simdjson::dom::parser parser;
  const auto answer = parser.parse(body);
  return KeysFrom(service, "Token", [&](const char* name) {
    std::string_view text;
    return answer[name].get(text) == simdjson::SUCCESS ? std::string(text) : "";
  });
}

HttpRequest StsRequest(const char* action, const AwsRole& role) {
  return {.method = "POST",
          .url = role.sts_url + "/",
          .body = absl::StrCat(
              "Action=", action, "&Version=2011-06-15&RoleArn=",
              UrlEncode(role.arn), "&RoleSessionName=",
              UrlEncode(role.session_name.empty() ? "loadstone"
                                                  : role.session_name)),
          .ca_file = AwsCaFile()};
}

// `shown` is what the request proves its right with.
absl::StatusOr<AwsKeys> AskSts(HttpClient& http, const HttpRequest& request,
                               const char* shown, const Context& context) {
  ASSIGN_OR_RETURN(const HttpResponse response,
                   http.Send("STS", request, context));
  const std::vector<XmlElement> answer = ParseXml(response.body);
  if (response.ok()) {
    return KeysFrom("STS", "SessionToken",
                    [&](const char* name) { return TextOf(answer, name); });
  }
  const std::string code = TextOf(answer, "Code");
  if (code == "IDPCommunicationError" || code == "Throttling") {
    return TransientError(absl::StrCat("STS answered ", code));
  }
  return Error(reason::kSourceForbidden, "STS refused the server's ", shown,
               " (", DescribeAwsError(response.status, answer),
               "); check the role's ARN and its trust policy");
}

}  // namespace

absl::StatusOr<AwsKeys> AssumeRoleWithWebIdentity(HttpClient& http,
                                                  const AwsRole& role,
                                                  const std::string& token_file,
                                                  const std::string& setting,
                                                  const Context& context) {
  ASSIGN_OR_RETURN(const std::string token, ReadToken(token_file, setting));
  HttpRequest request = StsRequest("AssumeRoleWithWebIdentity", role);
  absl::StrAppend(&request.body, "&WebIdentityToken=", UrlEncode(token));
  return AskSts(http, request, "web identity", context);
}

absl::StatusOr<AwsKeys> AssumeRole(HttpClient& http, const AwsRole& role,
                                   const AwsCredentials::Source& signer,
                                   const Context& context) {
  ASSIGN_OR_RETURN(const AwsKeys keys, signer(context));
  HttpRequest request = StsRequest("AssumeRole", role);
  if (!role.external_id.empty()) {
    absl::StrAppend(&request.body, "&ExternalId=", UrlEncode(role.external_id));
  }
  SignWith(keys, role.region, "sts", request);
  return AskSts(http, request, "source profile", context);
}

absl::StatusOr<AwsKeys> AskContainerEndpoint(HttpClient& http,
                                             const std::string& url,
                                             const Context& context) {
  constexpr char kService[] = "the container credentials endpoint";
  constexpr char kTokenFile[] = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";
  std::string token = Variable({"AWS_CONTAINER_AUTHORIZATION_TOKEN"});
  if (const std::string path = Variable({kTokenFile}); !path.empty()) {
    ASSIGN_OR_RETURN(token, ReadToken(path, kTokenFile));
  }
  HttpRequest request = {
      .url = url, .ca_file = AwsCaFile(), .bypass_proxy = true};
  if (!token.empty()) request.headers["authorization"] = token;
  ASSIGN_OR_RETURN(const HttpResponse response,
                   http.Send(kService, request, context));
  if (!response.ok()) {
    return Error(reason::kSourceForbidden, kService, " answered HTTP ",
                 response.status, " ", Quote(response.body),
                 "; check the pod's identity association, or the task's role");
  }
  return KeysFromJson(kService, response.body);
}

absl::StatusOr<AwsKeys> AskInstanceMetadata(HttpClient& http,
                                            const std::string& url,
                                            const Context& context) {
  constexpr char kService[] = "the instance metadata service";
  // With a hop limit of one, its first answer never reaches a container.
  const Context limited =
      EndingAfter(absl::Seconds(10), context,
                  "the instance metadata service does not answer; in a "
                  "container, the node's hop limit must be at least 2");
  const auto ask = [&](HttpRequest request) -> absl::StatusOr<std::string> {
    request.ca_file = AwsCaFile();
    request.bypass_proxy = true;
    ASSIGN_OR_RETURN(const HttpResponse response,
                     http.Send(kService, request, limited));
    if (response.ok())
      return std::string(absl::StripAsciiWhitespace(response.body));
    return Error(reason::kSourceForbidden, kService, " answered HTTP ",
                 response.status,
                 "; give the node a role, or drop --aws-node-role");
  };
  ASSIGN_OR_RETURN(
      const std::string token,
      ask({.method = "PUT",
           .url = url + "/latest/api/token",
           .headers = {{"x-aws-ec2-metadata-token-ttl-seconds", "60"}}}));
  HttpRequest request = {
      .url = url + "/latest/meta-data/iam/security-credentials/",
      .headers = {{"x-aws-ec2-metadata-token", token}}};
  ASSIGN_OR_RETURN(const std::string role, ask(request));
  request.url += UrlEncode(role);
  ASSIGN_OR_RETURN(const std::string body, ask(request));
  return KeysFromJson(kService, body);
}

}  // namespace loadstone
