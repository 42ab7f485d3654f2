#ifndef LOADSTONE_CORE_LOADER_RECENT_VIEWS_H_
#define LOADSTONE_CORE_LOADER_RECENT_VIEWS_H_

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/base/caller.h"
#include "core/loader/provenance.h"
#include "core/view/view.h"

namespace loadstone {

// The views of s3:// models that callers have loaded in the last two seconds.
// A client reads a model in many pieces, and asking the bucket for the ETags
// again would cost each piece a round trip. A piece that names its fingerprint
// can do without: every download is held to the ETags of that version.
// Thread-safe.
class RecentViews {
 public:
  // Ignores any other model. `checked` is when the load began.
  void Add(const Caller& caller, absl::string_view model, const v1::View& view,
           const Loaded<ResolvedView>& loaded, absl::Time checked);
  std::optional<Loaded<ResolvedView>> Find(const Caller& caller,
                                           absl::string_view model,
                                           const v1::View& view,
                                           absl::string_view fingerprint);

 private:
  struct Recent {
    Caller caller;
    std::string request;
    Provenance provenance;
    // Weak, so that the cache can free it.
    std::weak_ptr<const ResolvedView> value;
    uint64_t charged_bytes;
    absl::Time checked;
  };

  absl::Mutex mutex_;
  // The newest is first.
  std::deque<Recent> recent_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_RECENT_VIEWS_H_
