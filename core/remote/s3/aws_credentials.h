#ifndef LOADSTONE_CORE_REMOTE_S3_AWS_CREDENTIALS_H_
#define LOADSTONE_CORE_REMOTE_S3_AWS_CREDENTIALS_H_

#include <functional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/base/context.h"
#include "core/remote/http/http.h"

namespace loadstone {

struct AwsKeys {
  // Empty for anonymous access.
  std::string id;
  std::string secret;
  std::string session_token;
  absl::Time expiry = absl::InfiniteFuture();
};

// Keeps the keys that a source gives, and renews them. Thread-safe.
class AwsCredentials {
 public:
  // Makes one attempt at new keys.
  using Source = std::function<absl::StatusOr<AwsKeys>(const Context&)>;

  explicit AwsCredentials(Source source) : source_(std::move(source)) {}

  // Renews the keys before they expire. SOURCE_FORBIDDEN, or a
  // TransientError().
  absl::StatusOr<AwsKeys> Get(const Context& context);

  // For `keys` that a service took for expired. Returns whether Get() now has
  // others.
  absl::StatusOr<bool> Replace(const AwsKeys& keys, const Context& context);

 private:
  const Source source_;
  absl::Mutex mutex_;
  AwsKeys keys_ = {.expiry = absl::InfinitePast()};
  absl::Time renew_at_ = absl::InfinitePast();
  bool renewing_ = false;
};

// Has `request` signed for `service`, unless the keys are anonymous.
void SignWith(const AwsKeys& keys, const std::string& region,
              const char* service, HttpRequest& request);

// The public endpoint of an AWS service.
std::string AwsEndpoint(const std::string& service, const std::string& region);

// The file of certificates that AWS_CA_BUNDLE or SSL_CERT_FILE names, or empty.
std::string AwsCaFile();

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_S3_AWS_CREDENTIALS_H_
