#ifndef LOADSTONE_CORE_STORE_SPACE_H_
#define LOADSTONE_CORE_STORE_SPACE_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "core/store/backend.h"
#include "core/store/catalog.h"
#include "core/store/published_names.h"
#include "core/store/reclaim.h"
#include "core/store/store_options.h"
#include "core/store/stored_folder.h"
#include "core/store/sweeper.h"
#include "core/store/uploads.h"
#include "core/store/usage.h"

namespace loadstone {

// One owner's uploads and bundles. Spaces share no blob, ref or upload id, so
// nothing that one owner does or knows touches another's. The empty owner's
// space is the top of the backend, and is all that version 1 has. Thread-safe.
class Space {
 public:
  // The references must outlive this.
  Space(std::string owner, StoreBackend& whole, Usage::Total& total,
        PublishedNames& published, const Reclaim& reclaim);

  Catalog& catalog() { return catalog_; }
  Uploads& uploads() { return uploads_; }
  Usage& usage() { return usage_; }

  // Counts the blobs against the quotas. Call it before this server first
  // writes here.
  absl::Status Count(const Context& context) { return sweeper_.Count(context); }

  // The model `name`, whose ref holds `contents`.
  ResolvedModel Open(const layout::Name& name, Catalog::ContentsPtr contents);

  // Drops what has expired and the bytes that nothing names.
  absl::Status Sweep(const StoreOptions& options, const Context& context);
  // Drops those bytes without waiting for their grace period.
  absl::Status SweepWithoutGrace(const Context& context);

 private:
  const std::string owner_;
  const std::unique_ptr<StoreBackend> backend_;
  Usage usage_;
  Catalog catalog_;
  Sweeper sweeper_;
  Uploads uploads_;
  // Null if open files outlive their blobs anyway.
  const std::shared_ptr<ReadLog> reads_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_SPACE_H_
