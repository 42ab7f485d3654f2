#include "core/store/s3_backend.h"

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "core/base/status.h"
#include "core/io/folder.h"
#include "core/remote/s3/s3_upload.h"
#include "core/store/staged_file.h"

namespace loadstone {
namespace {

StoredObject Describe(const S3Object& object) {
  return {std::string(BaseName(object.key)), object.size, object.modified};
}

class S3Backend final : public StoreBackend {
 public:
  S3Backend(std::shared_ptr<S3Client> client, S3Path place, RemoteFiles& files,
            std::string staging_folder)
      : client_(std::move(client)),
        place_(std::move(place)),
        files_(files),
        staging_(std::move(staging_folder)) {}

  bool shared() const override { return true; }
  const std::string& staging_folder() const override { return staging_; }

  absl::Status Put(const std::string& key, absl::string_view bytes,
                   const Context& context) override {
    const HttpRequest put = {.method = "PUT", .body = std::string(bytes)};
    return client_->Call({.path = PathOf(key), .http = put}, context).status();
  }

  absl::Status PutFile(const std::string& key, const StagedFile& file,
                       const Context& context) override {
    return UploadToS3(*client_, PathOf(key), file.descriptor, file.size,
                      context);
  }

  absl::Status Touch(const std::string& key, const Context& context) override {
    return Put(key, "", context);
  }

  absl::Status Delete(const std::string& key, const Context& context) override {
    return client_->Delete(PathOf(key), context);
  }

  absl::StatusOr<std::optional<std::string>> Get(
      const std::string& key, const Context& context) override {
    return client_->Get(PathOf(key), context);
  }

  absl::StatusOr<std::optional<StoredObject>> Stat(
      const std::string& key, const Context& context) override {
    ASSIGN_OR_RETURN(const auto object, client_->Head(PathOf(key), context));
    if (!object) return std::nullopt;
    return Describe(*object);
  }

  absl::Status List(const std::string& folder, const std::string& after,
                    const Visitor& visit, const Context& context) override {
    return client_->List(
        PathOf(folder), after.empty() ? "" : PathOf(folder + after).key,
        [&](const S3Object& object) { return visit(Describe(object)); },
        context);
  }

  // The key fixes the content, so there is no ETag to hold it to.
  absl::StatusOr<FilePtr> Open(const std::string& key, uint64_t size) override {
    return files_.Open({.name = key,
                        .identity = key,
                        .size = size,
                        .origin = JoinPath(client_->endpoint(), place_.url()),
                        .fetch = std::bind_front(&S3Client::Fetch, client_,
                                                 PathOf(key), size, "")});
  }

 private:
  S3Path PathOf(const std::string& key) const {
    return {place_.bucket, JoinPath(place_.key, key)};
  }

  const std::shared_ptr<S3Client> client_;
  const S3Path place_;
  RemoteFiles& files_;
  const std::string staging_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<StoreBackend>> OpenS3Backend(
    std::shared_ptr<S3Client> client, const S3Path& place, RemoteFiles& files,
    const std::string& staging_folder) {
  RETURN_IF_ERROR(ResetStagingFolder(staging_folder));
  return std::make_unique<S3Backend>(std::move(client), place, files,
                                     staging_folder);
}

}  // namespace loadstone
