#include "core/store/space.h"

#include <memory>
#include <string>
#include <utility>

#include "core/base/status.h"
#include "core/store/intents.h"
#include "core/store/space_backend.h"

namespace loadstone {

Space::Space(std::string owner, StoreBackend& whole, Usage::Total& total,
             PublishedNames& published, const Reclaim& reclaim)
    : owner_(std::move(owner)),
      backend_(MakeSpaceBackend(
          whole,
          owner_.empty() ? "" : absl::StrCat(layout::kSpaces, owner_, "/"))),
      usage_(total),
      catalog_(*backend_, reclaim),
      sweeper_(*backend_, catalog_, usage_,
               [this, &published](const Context& context) {
                 return published.KeptBlobs(owner_, context);
               }),
      uploads_(backend_->staging_folder(), catalog_, usage_, reclaim),
      reads_(backend_->shared() ? std::make_shared<ReadLog>() : nullptr) {}

ResolvedModel Space::Open(const layout::Name& name,
                          Catalog::ContentsPtr contents) {
  std::string entry = name.path.empty() ? contents->entry : name.path;
  return {MakeStoredFolder(*backend_, std::move(contents), reads_),
          layout::FolderId(name.model(), owner_), std::move(entry),
          name.model_with_path()};
}

absl::Status Space::Sweep(const StoreOptions& options, const Context& context) {
  uploads_.Expire(options.upload_expiry);
  absl::Status status = Intent::RemoveStale(*backend_, context);
  if (options.lifetime > absl::ZeroDuration()) {
    status.Update(sweeper_.ExpireRefs(options.lifetime, context));
  }
  status.Update(sweeper_.DeleteUnnamed(
      options.sweep_grace, reads_ ? reads_->Take() : Sweeper::Digests(),
      context));
  return status;
}

absl::Status Space::SweepWithoutGrace(const Context& context) {
  return sweeper_.DeleteUnnamed(absl::ZeroDuration(), {}, context);
}

}  // namespace loadstone
