#ifndef LOADSTONE_CORE_REMOTE_S3_AWS_SETTINGS_H_
#define LOADSTONE_CORE_REMOTE_S3_AWS_SETTINGS_H_

#include <string>

#include "absl/status/statusor.h"
#include "core/remote/http/http.h"
#include "core/remote/s3/aws_credentials.h"
#include "core/remote/s3/s3_options.h"

namespace loadstone {

// How to reach S3, by the options, the environment and the profile.
struct AwsSettings {
  // Makes no request. `http` must outlive the result. INVALID_CONFIGURATION.
  static absl::StatusOr<AwsSettings> Read(const S3Options& options,
                                          HttpClient& http);

  // Where a bucket is taken to be until S3 says otherwise.
  std::string region;
  // Empty for AWS's own, which depends on the bucket's region.
  std::string endpoint;
  bool virtual_hosts = false;
  AwsCredentials::Source keys;
  // For errors, such as "the profile 'dev'" or "no credentials". It holds no
  // secret.
  std::string keys_name;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_S3_AWS_SETTINGS_H_
