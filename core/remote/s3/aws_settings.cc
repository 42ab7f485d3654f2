#include "core/remote/s3/aws_settings.h"

#include <functional>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/remote/http/environment.h"
#include "core/remote/s3/aws_key_services.h"
#include "core/remote/s3/aws_profile.h"

namespace loadstone {
namespace {

// Bounds a chain of `source_profile` settings, which may be a loop.
constexpr int kMaxSourceProfiles = 8;
// A profile's keys count as expiring after this long, so that its file is read
// again.
constexpr absl::Duration kProfileKeysLifetime = absl::Minutes(1);

struct NamedKeys {
  AwsCredentials::Source source;
  std::string name;
};

absl::Status RequireBothOrNeither(const char* first, const char* second) {
  if (Variable({first}).empty() == Variable({second}).empty()) {
    return absl::OkStatus();
  }
  return Error(reason::kInvalidConfiguration, "only one of ", first, " and ",
               second, " is set; set both or neither");
}

std::string RegionOf(const AwsProfile* profile) {
  std::string region = Variable({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (region.empty() && profile != nullptr) region = profile->Get("region");
  return region.empty() ? "us-east-1" : region;
}

// The URL that `variable`, AWS_ENDPOINT_URL or the profile gives, or empty.
absl::StatusOr<std::string> EndpointOf(const char* variable,
                                       const AwsProfile* profile) {
  ASSIGN_OR_RETURN(std::string url,
                   UrlVariable({variable, "AWS_ENDPOINT_URL"}, ""));
  if (!url.empty() || profile == nullptr) return url;
  return CheckedUrl("the profile's endpoint_url", profile->Get("endpoint_url"));
}

absl::StatusOr<AwsRole> RoleAtSts(std::string arn, std::string session_name,
                                  const AwsProfile* profile) {
  AwsRole role = {.region = RegionOf(profile),
                  .arn = std::move(arn),
                  .session_name = std::move(session_name)};
  ASSIGN_OR_RETURN(role.sts_url, EndpointOf("AWS_ENDPOINT_URL_STS", profile));
  if (role.sts_url.empty()) role.sts_url = AwsEndpoint("sts", role.region);
  return role;
}

absl::StatusOr<AwsKeys> ReadProfileKeys(const std::string& name,
                                        const Context&) {
  const AwsProfile profile(name);
  AwsKeys keys = {
      profile.Get("aws_access_key_id"), profile.Get("aws_secret_access_key"),
      profile.Get("aws_session_token"), absl::Now() + kProfileKeysLifetime};
  if (!keys.id.empty() && !keys.secret.empty()) return keys;
  return Error(reason::kSourceForbidden, "the server's AWS profile ",
               Quote(name),
               " lacks aws_access_key_id or aws_secret_access_key; set both");
}

// Null if the profile gives no credentials of a kind that is supported.
absl::StatusOr<AwsCredentials::Source> ProfileKeys(const AwsProfile& profile,
                                                   HttpClient& http,
                                                   int depth = 0) {
  // As a source of another's role, a profile's own keys come before its role.
  const bool has_keys = !profile.Get("aws_access_key_id").empty();
  if (has_keys && (depth > 0 || profile.Get("role_arn").empty())) {
    return std::bind_front(ReadProfileKeys, profile.name());
  }
  if (profile.Get("role_arn").empty() || depth == kMaxSourceProfiles)
    return AwsCredentials::Source();
  ASSIGN_OR_RETURN(AwsRole role,
                   RoleAtSts(profile.Get("role_arn"),
                             profile.Get("role_session_name"), &profile));
  if (const std::string file = profile.Get("web_identity_token_file");
      !file.empty()) {
    return std::bind_front(AssumeRoleWithWebIdentity, std::ref(http), role,
                           file, "web_identity_token_file");
  }
  const std::string source = profile.Get("source_profile");
  if (source.empty()) return AwsCredentials::Source();
  ASSIGN_OR_RETURN(AwsCredentials::Source signer,
                   ProfileKeys(AwsProfile(source), http, depth + 1));
  if (!signer) return signer;
  role.external_id = profile.Get("external_id");
  return std::bind_front(AssumeRole, std::ref(http), role, std::move(signer));
}

// These two give a null source if their variables are not set.
absl::StatusOr<NamedKeys> EnvironmentKeys(const AwsProfile* profile,
                                          HttpClient& http) {
  RETURN_IF_ERROR(
      RequireBothOrNeither("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"));
  AwsKeys fixed = {Variable({"AWS_ACCESS_KEY_ID"}),
                   Variable({"AWS_SECRET_ACCESS_KEY"}),
                   Variable({"AWS_SESSION_TOKEN"})};
  if (!fixed.id.empty()) {
    return NamedKeys{[keys = std::move(fixed)](const Context&) { return keys; },
                     "the credentials in AWS_ACCESS_KEY_ID"};
  }
  constexpr char kTokenFile[] = "AWS_WEB_IDENTITY_TOKEN_FILE";
  RETURN_IF_ERROR(RequireBothOrNeither("AWS_ROLE_ARN", kTokenFile));
  if (Variable({kTokenFile}).empty()) return NamedKeys();
  ASSIGN_OR_RETURN(AwsRole role,
                   RoleAtSts(Variable({"AWS_ROLE_ARN"}),
                             Variable({"AWS_ROLE_SESSION_NAME"}), profile));
  return NamedKeys{std::bind_front(AssumeRoleWithWebIdentity, std::ref(http),
                                   std::move(role), Variable({kTokenFile}),
                                   std::string(kTokenFile)),
                   "the credentials of the web identity for AWS_ROLE_ARN"};
}

absl::StatusOr<NamedKeys> ContainerKeys(HttpClient& http) {
  ASSIGN_OR_RETURN(std::string url,
                   UrlVariable({"AWS_CONTAINER_CREDENTIALS_FULL_URI"}, ""));
  const std::string path = Variable({"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"});
  if (url.empty() && !path.empty()) {
    ASSIGN_OR_RETURN(url, UrlVariable({"AWS_CONTAINER_SERVICE_ENDPOINT"},
                                      "http://169.254.170.2"));
    absl::StrAppend(&url, path.starts_with('/') ? "" : "/", path);
  }
  if (url.empty()) return NamedKeys();
  return NamedKeys{std::bind_front(AskContainerEndpoint, std::ref(http), url),
                   "the container's credentials"};
}

absl::StatusOr<NamedKeys> NodeKeys(HttpClient& http) {
  if (absl::EqualsIgnoreCase(Variable({"AWS_EC2_METADATA_DISABLED"}), "true")) {
    return Error(reason::kInvalidConfiguration,
                 "--aws-node-role needs the service that "
                 "AWS_EC2_METADATA_DISABLED turns off; drop one of them");
  }
  ASSIGN_OR_RETURN(const std::string url,
                   UrlVariable({"AWS_EC2_METADATA_SERVICE_ENDPOINT"},
                               "http://169.254.169.254"));
  return NamedKeys{std::bind_front(AskInstanceMetadata, std::ref(http), url),
                   "the credentials of the node's role"};
}

// Whether a profile asks for credentials of some kind, supported or not.
bool NamesCredentials(const AwsProfile& profile) {
  for (const char* setting : {"role_arn", "credential_process", "sso_session",
                              "sso_start_url", "login_session"}) {
    if (!profile.Get(setting).empty()) return true;
  }
  return false;
}

// For when neither the environment nor a profile gives any.
absl::StatusOr<NamedKeys> LastResortKeys(const S3Options& options,
                                         const AwsProfile& profile,
                                         bool is_chosen, HttpClient& http) {
  const auto anonymous = [](const Context&) { return AwsKeys(); };
  // The node's role must not stand in for an identity that was asked for.
  if (options.node_role && !NamesCredentials(profile) &&
      !(is_chosen && profile.empty()))
    return NodeKeys(http);
  if (is_chosen || NamesCredentials(profile)) {
    return NamedKeys{
        anonymous,
        absl::StrCat(
            "no credentials, since the profile ", Quote(profile.name()),
            profile.empty() ? " does not exist"
                            : " has neither keys nor a role with "
                              "source_profile or web_identity_token_file")};
  }
  return NamedKeys{
      anonymous,
      "no credentials (the node's role is used only with --aws-node-role)"};
}

}  // namespace

absl::StatusOr<AwsSettings> AwsSettings::Read(const S3Options& options,
                                              HttpClient& http) {
  const bool is_chosen = !AwsProfile::ChosenName().empty();
  const AwsProfile profile(is_chosen ? AwsProfile::ChosenName() : "default");
  // A default profile that gives no credentials may be meant for another
  // account or service, so its other settings do not apply either.
  const AwsProfile* in_use = is_chosen ? &profile : nullptr;

  ASSIGN_OR_RETURN(NamedKeys keys, EnvironmentKeys(in_use, http));
  ASSIGN_OR_RETURN(NamedKeys container,
                   keys.source ? NamedKeys() : ContainerKeys(http));
  if (!keys.source && (is_chosen || !container.source)) {
    ASSIGN_OR_RETURN(keys.source, ProfileKeys(profile, http));
    keys.name = "the credentials of the profile " + Quote(profile.name());
    if (keys.source) in_use = &profile;
  }
  if (!keys.source) keys = std::move(container);
  if (!keys.source) {
    ASSIGN_OR_RETURN(keys, LastResortKeys(options, profile, is_chosen, http));
  }
  ASSIGN_OR_RETURN(std::string endpoint,
                   EndpointOf("AWS_ENDPOINT_URL_S3", in_use));
  return AwsSettings{
      .region = RegionOf(in_use),
      .endpoint = std::move(endpoint),
      .virtual_hosts = options.virtual_hosts ||
                       (in_use != nullptr &&
                        profile.Get("s3.addressing_style") == "virtual"),
      .keys = std::move(keys.source),
      .keys_name = std::move(keys.name)};
}

}  // namespace loadstone
