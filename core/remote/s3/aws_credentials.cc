#include "core/remote/s3/aws_credentials.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/remote/http/environment.h"
#include "core/remote/http/retry.h"
#include "core/remote/s3/xml.h"
#include "simdjson.h"

namespace loadstone {
namespace {

constexpr absl::Duration kRenewalMargin = absl::Minutes(5);
// Between attempts, while the old keys still work.
constexpr absl::Duration kRenewalPause = absl::Seconds(5);

// Token files rotate, so they are read for each use.
absl::StatusOr<std::string> ReadToken(const char* variable) {
  std::optional<std::string> token = ReadSecret(Variable({variable}));
  if (token) return *std::move(token);
  return Error(reason::kSourceForbidden,
               "the server cannot read the file that ", variable,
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

absl::StatusOr<AwsKeys> AssumeRole(HttpClient& http, const std::string& url,
                                   const Context& context) {
  ASSIGN_OR_RETURN(const std::string token,
                   ReadToken("AWS_WEB_IDENTITY_TOKEN_FILE"));
  const std::string session = Variable({"AWS_ROLE_SESSION_NAME"});
  const HttpRequest request = {
      .method = "POST",
      .url = url + "/",
      .body = absl::StrCat(
          "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=",
          UrlEncode(Variable({"AWS_ROLE_ARN"})), "&RoleSessionName=",
          UrlEncode(session.empty() ? "loadstone" : session),
          "&WebIdentityToken=", UrlEncode(token)),
      .ca_file = AwsCaFile()};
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
  return Error(reason::kSourceForbidden,
               "STS refused the server's web identity with HTTP ",
               response.status, " ", Quote(code),
               "; check AWS_ROLE_ARN and the role's trust policy");
}

absl::StatusOr<AwsKeys> AskContainerEndpoint(HttpClient& http,
                                             const std::string& url,
                                             const Context& context) {
  constexpr char kService[] = "the container credentials endpoint";
  constexpr char kTokenFile[] = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";
  std::string token = Variable({"AWS_CONTAINER_AUTHORIZATION_TOKEN"});
  if (!Variable({kTokenFile}).empty()) {
    ASSIGN_OR_RETURN(token, ReadToken(kTokenFile));
  }
  HttpRequest request = {
      .url = url, .ca_file = AwsCaFile(), .bypass_proxy = true};
  if (!token.empty()) request.headers["authorization"] = token;
  ASSIGN_OR_RETURN(const HttpResponse response,
                   http.Send(kService, request, context));
  if (!response.ok()) {
    return Error(reason::kSourceForbidden, kService, " answered HTTP ",
                 response.status, "; check the pod's identity association");
  }
  simdjson::dom::parser parser;
  const auto answer = parser.parse(response.body);
  return KeysFrom(kService, "Token", [&](const char* name) {
    std::string_view text;
    return answer[name].get(text) == simdjson::SUCCESS ? std::string(text) : "";
  });
}

absl::Status RequireBothOrNeither(const char* first, const char* second) {
  if (Variable({first}).empty() == Variable({second}).empty()) {
    return absl::OkStatus();
  }
  return Error(reason::kInvalidConfiguration, "only one of ", first, " and ",
               second, " is set; set both or neither");
}

absl::StatusOr<AwsCredentials::Source> ChooseSource(HttpClient& http,
                                                    const std::string& region) {
  RETURN_IF_ERROR(
      RequireBothOrNeither("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"));
  AwsKeys fixed = {Variable({"AWS_ACCESS_KEY_ID"}),
                   Variable({"AWS_SECRET_ACCESS_KEY"}),
                   Variable({"AWS_SESSION_TOKEN"})};
  if (!fixed.id.empty())
    return [keys = std::move(fixed)](const Context&) { return keys; };

  RETURN_IF_ERROR(
      RequireBothOrNeither("AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"));
  if (!Variable({"AWS_ROLE_ARN"}).empty()) {
    ASSIGN_OR_RETURN(const std::string url,
                     UrlVariable({"AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"},
                                 AwsEndpoint("sts", region)));
    return std::bind_front(AssumeRole, std::ref(http), url);
  }

  ASSIGN_OR_RETURN(const std::string url,
                   UrlVariable({"AWS_CONTAINER_CREDENTIALS_FULL_URI"}, ""));
  if (url.empty()) return [](const Context&) { return AwsKeys(); };
  return std::bind_front(AskContainerEndpoint, std::ref(http), url);
}

}  // namespace

absl::StatusOr<std::unique_ptr<AwsCredentials>> AwsCredentials::FromEnvironment(
    HttpClient& http, const std::string& region) {
  ASSIGN_OR_RETURN(Source source, ChooseSource(http, region));
  return std::make_unique<AwsCredentials>(std::move(source));
}

absl::StatusOr<AwsKeys> AwsCredentials::Get(const Context& context) {
  {
    const absl::MutexLock lock(&mutex_);
    const auto can_go_on = [this] {
      return !renewing_ || absl::Now() < keys_.expiry;
    };
    while (!can_go_on()) {
      RETURN_IF_ERROR(context.Check());
      mutex_.AwaitWithTimeout(
          absl::Condition(
              +[](bool* renewing) { return !*renewing; }, &renewing_),
          kPollInterval);
    }
    if (renewing_ || absl::Now() < renew_at_) return keys_;
    renewing_ = true;
  }
  absl::StatusOr<AwsKeys> fresh = source_(context);
  const absl::MutexLock lock(&mutex_);
  renewing_ = false;
  const absl::Time now = absl::Now();
  if (fresh.ok()) {
    keys_ = *fresh;
    renew_at_ =
        keys_.expiry - std::min(kRenewalMargin, (keys_.expiry - now) / 2);
  } else if (now < keys_.expiry) {
    renew_at_ = std::min(now + kRenewalPause, keys_.expiry);
    return keys_;
  }
  return fresh;
}

void AwsCredentials::Reject(const AwsKeys& keys) {
  const absl::MutexLock lock(&mutex_);
  if (keys.session_token == keys_.session_token) {
    keys_.expiry = renew_at_ = absl::InfinitePast();
  }
}

std::string AwsEndpoint(const std::string& service, const std::string& region) {
  return absl::StrCat("https://", service, ".", region, ".amazonaws.com",
                      region.starts_with("cn-") ? ".cn" : "");
}

std::string AwsCaFile() { return Variable({"AWS_CA_BUNDLE", "SSL_CERT_FILE"}); }

}  // namespace loadstone
