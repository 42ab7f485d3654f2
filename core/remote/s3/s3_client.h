#ifndef LOADSTONE_CORE_REMOTE_S3_S3_CLIENT_H_
#define LOADSTONE_CORE_REMOTE_S3_S3_CLIENT_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/base/context.h"
#include "core/remote/http/http.h"
#include "core/remote/http/range_request.h"
#include "core/remote/s3/aws_credentials.h"
#include "core/remote/s3/aws_settings.h"
#include "core/remote/s3/s3_options.h"

namespace loadstone {

inline constexpr char kS3Scheme[] = "s3://";

struct S3Path {
  std::string bucket;
  std::string key;

  // From "s3://BUCKET[/KEY]", with the key normalized. INVALID_PATH.
  static absl::StatusOr<S3Path> Parse(absl::string_view url);
  std::string url() const;
};

struct S3Object {
  std::string key;
  uint64_t size = 0;
  // Without quotes.
  std::string etag;
  absl::Time modified;
};

// Talks to AWS, or to the one endpoint that the environment names. It learns
// each bucket's region from S3's first answer. Calls retry. Thread-safe.
//
// SOURCE_FORBIDDEN, SOURCE_UNAVAILABLE; MODEL_NOT_FOUND for a missing bucket.
class S3Client {
 public:
  struct Request {
    S3Path path;
    std::map<std::string, std::string> query;
    // Without URL or signature.
    HttpRequest http;
  };

  // INVALID_CONFIGURATION.
  static absl::StatusOr<std::shared_ptr<S3Client>> FromEnvironment(
      const S3Options& options);

  std::string endpoint() const { return EndpointIn(settings_.region); }

  // These two give nothing if there is no such object.
  absl::StatusOr<std::optional<S3Object>> Head(const S3Path& path,
                                               const Context& context);
  absl::StatusOr<std::optional<std::string>> Get(const S3Path& path,
                                                 const Context& context);

  // It is no error if there is no such object.
  absl::Status Delete(const S3Path& path, const Context& context);

  // Visits, in order and while `visit` returns true, the objects directly in
  // `folder` (whose key is empty or ends in a slash) with keys past `after`.
  // `visit_folder` likewise gets the subfolders' keys, without the last slash.
  absl::Status List(
      const S3Path& folder, const std::string& after,
      const std::function<bool(const S3Object&)>& visit, const Context& context,
      const std::function<bool(const std::string&)>& visit_folder = nullptr);

  // A Fetcher, for an object with `size` bytes and, unless it is empty, `etag`.
  absl::Status Fetch(const S3Path& path, uint64_t size, const std::string& etag,
                     const RangeRequest& range, const Context& context);

  // Any other request. The response is a success.
  absl::StatusOr<HttpResponse> Call(const Request& request,
                                    const Context& context);

 private:
  S3Client() = default;

  std::string EndpointIn(const std::string& region) const;
  std::string UrlOf(const S3Path& path, const std::string& region) const;
  std::string BucketRegion(const std::string& bucket);

  // These sign and send. The response may be a refusal.
  absl::StatusOr<HttpResponse> SendTo(const std::string& region,
                                      const Request& request,
                                      const Context& context);
  absl::StatusOr<HttpResponse> SendOnce(const Request& request,
                                        const Context& context);
  absl::StatusOr<HttpResponse> Send(const Request& request,
                                    const Context& context);
  absl::Status Refusal(const Request& request,
                       const HttpResponse& response) const;

  HttpClient http_;
  AwsSettings settings_;
  std::unique_ptr<AwsCredentials> credentials_;

  absl::Mutex mutex_;
  // Of the buckets that are not in the default region.
  std::map<std::string, std::string> regions_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_S3_S3_CLIENT_H_
