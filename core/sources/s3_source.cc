#include "core/sources/s3_source.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/sources/model_use.h"

namespace loadstone {
namespace {

// A model with more files than this is cheaper to look up by a listing.
constexpr int kHeadsBeforeListing = 2;
constexpr size_t kListingPage = 1000;

// It lives for one call, and remembers what S3 has told that call.
class BucketFolder final : public Folder {
 public:
  BucketFolder(const S3Path& model, std::shared_ptr<S3Client> client,
               RemoteFiles& files, CachedModels& cached,
               const AllowList& allowed)
      : bucket_(model.bucket),
        client_(std::move(client)),
        files_(files),
        allowed_(allowed),
        use_(cached, {.model = model.url(), .source = S3Path{bucket_}.url()}) {}

  absl::StatusOr<FilePtr> Open(const std::string& key,
                               const Context& context) const override {
    const S3Path path = {bucket_, key};
    RETURN_IF_ERROR(allowed_.Check(path.url()));
    ASSIGN_OR_RETURN(const std::optional<S3Object> object, Find(key, context));
    if (!object) {
      return Error(reason::kFileMissing, "there is no object ",
                   Quote(path.url()));
    }
    if (object->etag.empty()) {
      return Error(reason::kSourceUnavailable, Quote(path.url()),
                   " has no ETag to tell its versions apart; write it again "
                   "through the S3 API");
    }
    RemoteObject remote = {
        .name = key,
        .identity =
            absl::StrCat(path.url(), "#", object->etag, ":", object->size),
        .size = object->size,
        .origin = client_->endpoint(),
        .fetch = std::bind_front(&S3Client::Fetch, client_, path, object->size,
                                 object->etag)};
    use_.AddFile(path.url(), remote, object->etag);
    return files_.Open(std::move(remote));
  }

  absl::StatusOr<std::vector<std::string>> List(
      const std::string& folder, const Context& context) const override {
    RETURN_IF_ERROR(allowed_.Check(S3Path{bucket_, folder}.url()));
    const Limit& limit = context.limits().files;
    ASSIGN_OR_RETURN(std::vector<std::string> keys,
                     ListSome(folder, limit.value + 1, context));
    RETURN_IF_ERROR(limit.Check(keys.size(), "the folder's count of files"));
    std::sort(keys.begin(), keys.end());
    return keys;
  }

  absl::StatusOr<std::vector<std::string>> ListFolders(
      const std::string& folder, const Context& context) const override {
    RETURN_IF_ERROR(allowed_.Check(S3Path{bucket_, folder}.url()));
    const Limit& limit = context.limits().files;
    std::vector<std::string> folders;
    uint64_t entries = 0;
    const auto count = [&](const S3Object&) {
      return ++entries <= limit.value;
    };
    const auto collect = [&](const std::string& key) {
      if (NormalizePath(key).value_or("") == key) folders.push_back(key);
      return ++entries <= limit.value;
    };
    RETURN_IF_ERROR(client_->List({bucket_, folder.empty() ? "" : folder + "/"},
                                  "", count, context, collect));
    RETURN_IF_ERROR(limit.Check(entries, "the folder's count of entries"));
    std::sort(folders.begin(), folders.end());
    return folders;
  }

 private:
  absl::StatusOr<std::vector<std::string>> ListSome(
      const std::string& folder, size_t most, const Context& context) const {
    std::vector<std::string> keys;
    const auto visit = [&](const S3Object& object) {
      if (NormalizePath(object.key).value_or("") != object.key) return true;
      keys.push_back(object.key);
      Remember(object);
      return keys.size() < most;
    };
    RETURN_IF_ERROR(client_->List({bucket_, folder.empty() ? "" : folder + "/"},
                                  "", visit, context));
    return keys;
  }

  void Remember(const S3Object& object) const {
    const absl::MutexLock lock(&mutex_);
    if (!object.etag.empty()) known_.emplace(object.key, object);
  }

  std::optional<S3Object> Known(const std::string& key) const {
    const absl::MutexLock lock(&mutex_);
    const auto found = known_.find(key);
    if (found == known_.end()) return {};
    return found->second;
  }

  absl::StatusOr<std::optional<S3Object>> Find(const std::string& key,
                                               const Context& context) const {
    if (key.empty()) return std::nullopt;
    if (!Known(key) && heads_++ == kHeadsBeforeListing) {
      // Only a short cut, and one that the bucket's policy may forbid.
      ListSome(std::string(ParentPath(key)), kListingPage, context)
          .IgnoreError();
    }
    if (std::optional<S3Object> object = Known(key)) return object;
    absl::StatusOr<std::optional<S3Object>> object =
        client_->Head({bucket_, key}, context);
    // Some policies forbid a folder's own key, and some servers show it as
    // empty.
    const bool may_be_folder =
        object.ok() ? *object && (*object)->size == 0
                    : HasReason(object.status(), reason::kSourceForbidden);
    if (may_be_folder) {
      const auto children = ListSome(key, 1, context);
      if (children.ok() && !children->empty()) return std::nullopt;
    }
    if (object.ok() && *object) Remember(**object);
    return object;
  }

  const std::string bucket_;
  const std::shared_ptr<S3Client> client_;
  RemoteFiles& files_;
  const AllowList& allowed_;

  mutable ModelUse use_;
  mutable std::atomic<int> heads_ = 0;
  mutable absl::Mutex mutex_;
  mutable std::map<std::string, S3Object> known_;
};

}  // namespace

ResolvedModel ResolveInBucket(const S3Path& path,
                              std::shared_ptr<S3Client> client,
                              RemoteFiles& files, CachedModels& cached,
                              const AllowList& allowed) {
  return {std::make_shared<BucketFolder>(path, std::move(client), files, cached,
                                         allowed),
          S3Path{path.bucket}.url(), path.key, path.url()};
}

}  // namespace loadstone
