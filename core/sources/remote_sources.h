#ifndef LOADSTONE_CORE_SOURCES_REMOTE_SOURCES_H_
#define LOADSTONE_CORE_SOURCES_REMOTE_SOURCES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/io/descriptor.h"
#include "core/remote/blocks/remote_files.h"
#include "core/remote/s3/s3_client.h"
#include "core/sources/allow_list.h"
#include "core/sources/cached_models.h"
#include "core/sources/hub_source.h"
#include "core/sources/sources.h"
#include "core/store/backend.h"

namespace loadstone {

// The hub, S3 and the disk cache, each set up only if the options call for it.
// Thread-safe.
class RemoteSources {
 public:
  static absl::StatusOr<std::unique_ptr<RemoteSources>> Create(
      const SourceOptions& options);
  ~RemoteSources();

  // For a `model` that is a URL.
  absl::StatusOr<ResolvedModel> Resolve(absl::string_view model,
                                        const Context& context) const;

  // For the options' `store`, if that is a URL. It must not outlive this.
  absl::StatusOr<std::unique_ptr<StoreBackend>> OpenBackend(
      const std::string& url) const;

  const std::string& cache_dir() const { return folder_; }
  CachedModels* cached_models() const { return cached_.get(); }
  uint64_t fetched_bytes() const {
    return files_ ? files_->fetched_bytes() : 0;
  }

 private:
  explicit RemoteSources(AllowList allowed) : allowed_(std::move(allowed)) {}

  absl::Status ClaimFolder(const SourceOptions& options);

  const AllowList allowed_;
  std::string folder_;
  bool folder_is_temporary_ = false;
  Descriptor lock_;
  std::unique_ptr<CachedModels> cached_;
  std::unique_ptr<RemoteFiles> files_;
  std::shared_ptr<S3Client> s3_;
  std::unique_ptr<HubSource> hub_;
  // Why `s3_` or `hub_` could not be made from the environment.
  absl::Status s3_status_;
  absl::Status hub_status_;
};

// Whether `name` starts with a scheme and "://".
bool IsUrl(absl::string_view name);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_REMOTE_SOURCES_H_
