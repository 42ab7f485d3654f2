#include "core/sources/remote_sources.h"

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/locked_folder.h"
#include "core/remote/hub/hub_client.h"
#include "core/sources/s3_source.h"
#include "core/store/s3_backend.h"

namespace loadstone {

absl::StatusOr<std::unique_ptr<RemoteSources>> RemoteSources::Create(
    const SourceOptions& options) {
  ASSIGN_OR_RETURN(AllowList allowed, AllowList::Create(options.allow));
  std::unique_ptr<RemoteSources> self(new RemoteSources(std::move(allowed)));
  const bool store_is_remote = IsUrl(options.store);
  RETURN_IF_ERROR(self->ClaimFolder(options));
  if (options.allow.empty() && !store_is_remote) return self;
  ASSIGN_OR_RETURN(self->cached_,
                   CachedModels::Open(self->folder_, options.disk_cache_bytes));
  const std::shared_ptr<DiskCache>& disk = self->cached_->disk();
  if (disk->pinned_bytes() > self->cached_->most_pinned_bytes() &&
      options.warn) {
    options.warn(
        "disk_cache_pinned_full",
        absl::StrCat(
            "pinned models take ", disk->pinned_bytes(),
            " bytes, which leaves other models little or nothing of the ",
            disk->capacity(),
            " of --disk-cache-bytes; unpin some, or raise it"));
  }
  self->files_ = std::make_unique<RemoteFiles>(disk, options.memory);
  if (store_is_remote || self->allowed_.Covers(kS3Scheme)) {
    auto client = S3Client::FromEnvironment(options.s3);
    self->s3_ = client.value_or(nullptr);
    self->s3_status_ = client.status();
  }
  if (self->allowed_.Covers(kHubScheme)) {
    auto client = HubClient::FromEnvironment();
    self->hub_status_ = client.status();
    if (client.ok()) {
      self->hub_ = std::make_unique<HubSource>(
          *std::move(client), *self->cached_, *self->files_, self->allowed_,
          options.memory, options.warn);
    }
  }
  // A private server may never need these sources, so it reports a bad setting
  // only to the calls that do.
  if (options.working_folder.empty()) {
    RETURN_IF_ERROR(self->s3_status_);
    RETURN_IF_ERROR(self->hub_status_);
  }
  return self;
}

RemoteSources::~RemoteSources() {
  files_.reset();
  std::error_code ignored;
  if (folder_is_temporary_) std::filesystem::remove_all(folder_, ignored);
}

absl::Status RemoteSources::ClaimFolder(const SourceOptions& options) {
  if (!options.cache_dir.empty()) {
    folder_ = options.cache_dir;
  } else if (!IsUrl(options.store)) {
    folder_ = JoinPath(options.store, "cache");
  } else {
    std::error_code error;
    folder_ = std::filesystem::temp_directory_path(error) / "loadstone-XXXXXX";
    folder_is_temporary_ = !error && mkdtemp(folder_.data()) != nullptr;
    if (!folder_is_temporary_) {
      return Error(reason::kInvalidConfiguration,
                   "cannot make a temporary folder for the disk cache; give "
                   "--cache-dir");
    }
  }
  // The store's own lock covers its folder.
  if (std::error_code error;
      std::filesystem::equivalent(folder_, options.store, error)) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(lock_, LockFolder(folder_, "--cache-dir"));
  return absl::OkStatus();
}

absl::StatusOr<ResolvedModel> RemoteSources::Resolve(
    absl::string_view model, const Context& context) const {
  if (absl::StartsWith(model, kHubScheme)) {
    ASSIGN_OR_RETURN(HubPath name, HubPath::Parse(model));
    RETURN_IF_ERROR(allowed_.Check(WithoutRevision(name)));
    RETURN_IF_ERROR(hub_status_);
    return hub_->Resolve(std::move(name), context);
  }
  if (absl::StartsWith(model, kS3Scheme)) {
    ASSIGN_OR_RETURN(const S3Path path, S3Path::Parse(model));
    RETURN_IF_ERROR(allowed_.Check(path.url()));
    RETURN_IF_ERROR(s3_status_);
    return ResolveInBucket(path, s3_, *files_, *cached_, allowed_);
  }
  // The rest of a URL may hold a secret.
  return Error(reason::kInvalidPath, "models cannot be loaded from ",
               Quote(model.substr(0, model.find(':'))),
               " URLs; write hf://ORG/REPO[@REV][/FILE] or s3://BUCKET/KEY, or "
               "upload the file");
}

absl::StatusOr<std::unique_ptr<StoreBackend>> RemoteSources::OpenBackend(
    const std::string& url) const {
  const absl::StatusOr<S3Path> place = S3Path::Parse(url);
  if (!url.starts_with(kS3Scheme) || !place.ok()) {
    return Error(reason::kInvalidConfiguration, "cannot keep a store at ",
                 Quote(url), "; give --store a folder or s3://BUCKET[/PREFIX]");
  }
  return OpenS3Backend(s3_, *place, *files_, JoinPath(folder_, "staging"));
}

bool IsUrl(absl::string_view name) {
  const size_t colon = name.find("://");
  return colon != name.npos && name.find('/') > colon;
}

}  // namespace loadstone
