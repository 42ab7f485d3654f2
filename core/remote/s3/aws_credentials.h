#ifndef LOADSTONE_CORE_REMOTE_S3_AWS_CREDENTIALS_H_
#define LOADSTONE_CORE_REMOTE_S3_AWS_CREDENTIALS_H_

#include <functional>
#include <memory>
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

// The keys that the environment gives: fixed ones, those for a web identity,
// those of a container endpoint, or none. Never the node's own role, so the
// instance metadata service is never asked. Thread-safe.
class AwsCredentials {
 public:
  // Makes one attempt at new keys.
  using Source = std::function<absl::StatusOr<AwsKeys>(const Context&)>;

  // `http` must outlive the result. INVALID_CONFIGURATION.
  static absl::StatusOr<std::unique_ptr<AwsCredentials>> FromEnvironment(
      HttpClient& http, const std::string& region);

  explicit AwsCredentials(Source source) : source_(std::move(source)) {}

  // Renews the keys before they expire. SOURCE_FORBIDDEN, or a
  // TransientError().
  absl::StatusOr<AwsKeys> Get(const Context& context);

  // Reports that a service took `keys` for expired.
  void Reject(const AwsKeys& keys);

 private:
  const Source source_;
  absl::Mutex mutex_;
  AwsKeys keys_ = {.expiry = absl::InfinitePast()};
  absl::Time renew_at_ = absl::InfinitePast();
  bool renewing_ = false;
};

// The public endpoint of an AWS service.
std::string AwsEndpoint(const std::string& service, const std::string& region);

// The file of certificates that AWS_CA_BUNDLE or SSL_CERT_FILE names, or empty.
std::string AwsCaFile();

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_S3_AWS_CREDENTIALS_H_
