#ifndef LOADSTONE_CORE_REMOTE_S3_AWS_KEY_SERVICES_H_
#define LOADSTONE_CORE_REMOTE_S3_AWS_KEY_SERVICES_H_

#include <string>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/remote/http/http.h"
#include "core/remote/s3/aws_credentials.h"

namespace loadstone {

// The services that give temporary keys. Each function makes one attempt, and
// fails with SOURCE_FORBIDDEN or a TransientError().

struct AwsRole {
  std::string sts_url;
  std::string region;
  std::string arn;
  // These two may be empty.
  std::string session_name;
  std::string external_id;
};

// `setting` is what named `token_file`, for errors.
absl::StatusOr<AwsKeys> AssumeRoleWithWebIdentity(HttpClient& http,
                                                  const AwsRole& role,
                                                  const std::string& token_file,
                                                  const std::string& setting,
                                                  const Context& context);

// Signs the request with the keys from `signer`.
absl::StatusOr<AwsKeys> AssumeRole(HttpClient& http, const AwsRole& role,
                                   const AwsCredentials::Source& signer,
                                   const Context& context);

// The endpoint of ECS, or of EKS Pod Identity.
absl::StatusOr<AwsKeys> AskContainerEndpoint(HttpClient& http,
                                             const std::string& url,
                                             const Context& context);

// Version 2 of EC2's instance metadata service, for the node's role.
absl::StatusOr<AwsKeys> AskInstanceMetadata(HttpClient& http,
                                            const std::string& url,
                                            const Context& context);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_S3_AWS_KEY_SERVICES_H_
