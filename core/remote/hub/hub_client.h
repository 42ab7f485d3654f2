#ifndef LOADSTONE_CORE_REMOTE_HUB_HUB_CLIENT_H_
#define LOADSTONE_CORE_REMOTE_HUB_HUB_CLIENT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/remote/http/http.h"
#include "core/remote/http/range_request.h"

namespace loadstone {

inline constexpr char kHubScheme[] = "hf://";

struct HubPath {
  // "ORG/REPO".
  std::string repo;
  std::string revision;
  // Of a file or a folder; empty for the top.
  std::string path;

  // From "hf://ORG/REPO[@REV][/PATH]", with the path normalized. A slash in a
  // revision is written %2F, but for refs/pr/N and refs/convert/NAME.
  // INVALID_PATH.
  static absl::StatusOr<HubPath> Parse(absl::string_view url);
  std::string url() const;
  bool is_pinned() const;
};

struct HubFile {
  uint64_t size = 0;
  // A hash of the content.
  std::string etag;
};

// Talks to the hub that the environment names. The token goes to that origin
// alone. Calls retry. Thread-safe.
//
// MODEL_NOT_FOUND (the repository or revision), MODEL_GATED, SOURCE_FORBIDDEN,
// SOURCE_UNAVAILABLE (always, when offline).
class HubClient : public std::enable_shared_from_this<HubClient> {
 public:
  struct Listing {
    std::string commit;
    // Of every file in the repository.
    std::vector<std::string> paths;
  };
  struct Lookup {
    // May be empty if `file` is.
    std::string commit;
    std::optional<HubFile> file;
  };

  // INVALID_CONFIGURATION.
  static absl::StatusOr<std::shared_ptr<HubClient>> FromEnvironment();

  const std::string& endpoint() const { return endpoint_; }
  bool offline() const { return offline_; }

  absl::StatusOr<Listing> List(const HubPath& revision, const Context& context);
  absl::StatusOr<Lookup> Find(const HubPath& file, const Context& context);

  // For a pinned file of `size` bytes.
  Fetcher MakeFetcher(const HubPath& file, uint64_t size);

 private:
  class FileFetcher;

  HubClient() = default;

  std::string FileUrl(const HubPath& file) const;
  // Follows redirects, leaving the last URL in `request`. For a HEAD it stops
  // at one that describes the file.
  absl::StatusOr<HttpResponse> SendOnce(const HubPath& subject,
                                        HttpRequest& request,
                                        const Context& context);

  HttpClient http_;
  std::string endpoint_;
  bool offline_ = false;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_HUB_HUB_CLIENT_H_
