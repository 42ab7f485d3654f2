#include "core/remote/s3/aws_credentials.h"

#include <algorithm>
#include <string>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/remote/http/environment.h"

namespace loadstone {
namespace {

constexpr absl::Duration kRenewalMargin = absl::Minutes(5);
// Between attempts, while the old keys still work.
constexpr absl::Duration kRenewalPause = absl::Seconds(5);

}  // namespace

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

absl::StatusOr<bool> AwsCredentials::Replace(const AwsKeys& keys,
                                             const Context& context) {
  if (const absl::MutexLock lock(&mutex_);
      keys.session_token == keys_.session_token) {
    keys_.expiry = renew_at_ = absl::InfinitePast();
  }
  ASSIGN_OR_RETURN(const AwsKeys fresh, Get(context));
  return fresh.session_token != keys.session_token;
}

void SignWith(const AwsKeys& keys, const std::string& region,
              const char* service, HttpRequest& request) {
  if (!keys.session_token.empty()) {
    request.headers["x-amz-security-token"] = keys.session_token;
  }
  request.aws_scope = absl::StrCat(region, ":", service);
  request.aws_key_id = keys.id;
  request.aws_secret = keys.secret;
}

std::string AwsEndpoint(const std::string& service, const std::string& region) {
  return absl::StrCat("https://", service, ".", region, ".amazonaws.com",
                      region.starts_with("cn-") ? ".cn" : "");
}

std::string AwsCaFile() { return Variable({"AWS_CA_BUNDLE", "SSL_CERT_FILE"}); }

}  // namespace loadstone
