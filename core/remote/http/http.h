#ifndef LOADSTONE_CORE_REMOTE_HTTP_HTTP_H_
#define LOADSTONE_CORE_REMOTE_HTTP_HTTP_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "core/base/context.h"
#include "core/io/descriptor.h"

namespace loadstone {

struct HttpResponse {
  int status = 0;
  // By lower-case name.
  std::map<std::string, std::string> headers;
  std::string body;
  // For a redirect, its absolute target.
  std::string location;

  bool ok() const { return status >= 200 && status < 300; }
  // Empty if absent.
  std::string header(const std::string& name) const;
};

// Takes the next piece of a body, and says whether to go on.
using BodySink =
    std::function<absl::StatusOr<bool>(const HttpResponse&, absl::string_view)>;

// Takes how much memory some work is about to need in all, and fails if it may
// not have that.
using ReserveMemory = std::function<absl::Status(uint64_t bytes)>;

struct FileSlice {
  const Descriptor* file = nullptr;
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct HttpRequest {
  std::string method = "GET";
  // Sent as it is: encode it first.
  std::string url;
  std::map<std::string, std::string> headers;
  // A PUT or POST sends `body_file` if that is set, and otherwise `body`.
  std::string body;
  FileSlice body_file;
  // If set, takes a successful response's body.
  BodySink sink;
  // If set, is told the size of a body that no sink takes, as that grows.
  ReserveMemory reserve;
  // If set, finds the service's own message in an answer of 408, 429 or 5xx.
  std::function<std::string(const HttpResponse&)> explain;
  // If the key is set, the request is signed with AWS's Signature Version 4.
  // The scope is "REGION:SERVICE".
  std::string aws_scope;
  std::string aws_key_id;
  std::string aws_secret;
  // In place of the system's certificates.
  std::string ca_file;
  bool bypass_proxy = false;
  // The answer may take minutes, with only an occasional byte to show life.
  bool answers_slowly = false;
};

// Sends requests over connections that it keeps open. Thread-safe.
class HttpClient {
 public:
  HttpClient();
  ~HttpClient();

  // Makes one attempt and follows no redirect. A broken connection and the
  // statuses 408, 429 and 5xx give a TransientError() that names `service`.
  // Errors never show the URL, which may be signed.
  absl::StatusOr<HttpResponse> Send(absl::string_view service,
                                    const HttpRequest& request,
                                    const Context& context);

 private:
  struct Handle;

  absl::Mutex mutex_;
  std::vector<std::unique_ptr<Handle>> idle_;
};

// Leaves only letters, digits and "-._~" as they are.
std::string UrlEncode(absl::string_view text);
// The same, but for slashes.
std::string UrlEncodePath(absl::string_view path);
std::string UrlDecode(absl::string_view text);

// Whether both URLs have the same scheme, host and port.
bool SameOrigin(const std::string& a, const std::string& b);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_HTTP_HTTP_H_
