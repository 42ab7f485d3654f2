#ifndef LOADSTONE_CORE_STORE_STORE_OPTIONS_H_
#define LOADSTONE_CORE_STORE_STORE_OPTIONS_H_

#include <cstdint>

#include "absl/time/time.h"

namespace loadstone {

struct StoreOptions {
  // --store-quota-bytes: of stored files and unfinished uploads. Zero: none.
  uint64_t quota_bytes = 0;
  // --upload-expiry-seconds: how long an interrupted upload can be resumed.
  absl::Duration upload_expiry = absl::Hours(24);
  // --store-lifetime-seconds: how long a model stays after it was last
  // uploaded or bundled. Zero: for ever.
  absl::Duration lifetime = absl::ZeroDuration();
  // --sweep-grace-seconds: how long bytes stay once nothing names them.
  absl::Duration sweep_grace = absl::Hours(1);
  // --store-upgrade: whether a bucket may become format 2 when a call needs it.
  bool upgrade_shared = false;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_STORE_OPTIONS_H_
