#ifndef LOADSTONE_CORE_REMOTE_HUB_HUB_CLIENT_H_
#define LOADSTONE_CORE_REMOTE_HUB_HUB_CLIENT_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/base/context.h"
#include "core/remote/http/http.h"
#include "core/remote/http/range_request.h"
#include "core/remote/hub/hub_path.h"

namespace loadstone {

struct HubFile {
  uint64_t size = 0;
  // A hash of the content.
  std::string etag;
};

// Every file of a commit, by path. A mirror may list a file without describing
// it.
using HubFiles = std::map<std::string, std::optional<HubFile>>;

// Whether the token may be sent to `url`: the endpoint's own origin, or the
// public hub, to which some mirrors redirect.
bool IsHubOrigin(const std::string& url, const std::string& endpoint);

// Talks to the hub that the environment names. Calls retry. Thread-safe.
//
// MODEL_NOT_FOUND (the repository or revision), MODEL_GATED, SOURCE_FORBIDDEN,
// SOURCE_UNAVAILABLE (always, when offline).
class HubClient : public std::enable_shared_from_this<HubClient> {
 public:
  struct Listing {
    std::string commit;
    HubFiles files;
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

  absl::StatusOr<Listing> List(const HubPath& revision,
                               const ReserveMemory& reserve,
                               const Context& context);
  absl::StatusOr<Lookup> Find(const HubPath& file, const Context& context);

  // For a pinned file of `size` bytes.
  Fetcher MakeFetcher(const HubPath& file, uint64_t size);

 private:
  class FileFetcher;
  using RedirectFilter = std::function<bool(const HttpResponse&)>;

  HubClient() = default;

  std::string FileUrl(const HubPath& file) const;
  // Follows redirects up to one that `is_final` (which may be null) accepts,
  // and leaves the last URL in `request`.
  absl::StatusOr<HttpResponse> SendOnce(const HubPath& subject,
                                        HttpRequest& request,
                                        const RedirectFilter& is_final,
                                        const Context& context);
  // The same, with retries.
  absl::StatusOr<HttpResponse> Send(const HubPath& subject,
                                    const HttpRequest& request,
                                    const RedirectFilter& is_final,
                                    const Context& context);
  // Finds a file's size with a GET, for mirrors whose HEAD gives none.
  absl::StatusOr<uint64_t> Measure(const HubPath& file, const Context& context);
  // Makes one attempt at an address that serves every range of the file.
  absl::StatusOr<std::string> Locate(const HubPath& file,
                                     const Context& context);

  HttpClient http_;
  std::string endpoint_;
  bool offline_ = false;

  absl::Mutex mutex_;
  // By the file's name and size, so that calls share the address that it has.
  absl::flat_hash_map<std::pair<std::string, uint64_t>,
                      std::shared_ptr<FileFetcher>>
      fetchers_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_HUB_HUB_CLIENT_H_
