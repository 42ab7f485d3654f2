#include "core/store/uploads.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/layout.h"
#include "core/store/partial_upload.h"

namespace loadstone {
namespace {

constexpr Limit kUploadIdBytes = {"max-upload-id-bytes", 256};
// Each holds a descriptor. Past this many, the longest idle is dropped.
constexpr size_t kMaxSessions = 512;

ListedModel Stored(const std::string& digest, uint64_t size) {
  return {layout::Name{false, digest}.model(), ListedModel::Kind::kUpload,
          size};
}

class AlreadyStored final : public Upload {
 public:
  explicit AlreadyStored(ListedModel model) : model_(std::move(model)) {}

  bool already_stored() const override { return true; }
  absl::Status Append(std::string, const Context&) override {
    return absl::OkStatus();
  }
  absl::StatusOr<ListedModel> Finish(const Context&) override { return model_; }
  std::optional<uint32_t> crc32c() const override { return std::nullopt; }

 private:
  const ListedModel model_;
};

// Checks `spec`, and puts its digest in canonical form.
absl::Status Normalize(UploadSpec& spec, const Context& context) {
  RETURN_IF_ERROR(
      kUploadIdBytes.Check(spec.upload_id.size(), "the upload id's length"));
  RETURN_IF_ERROR(context.limits().upload_bytes.Check(
      spec.size_bytes.value_or(0), "the upload's size"));
  if (!spec.upload_id.empty() && !spec.size_bytes) {
    return Error(reason::kInvalidRequest,
                 "an upload with an upload_id needs size_bytes, to tell a "
                 "finished file from a part of one; set it");
  }
  if (spec.upload_id.empty() && spec.offset != 0) {
    return Error(reason::kInvalidRequest,
                 "an upload with an offset needs the upload_id that it "
                 "continues; set it, or start from offset 0");
  }
  if (spec.sha256.empty()) return absl::OkStatus();
  const std::string digest = absl::AsciiStrToLower(
      absl::StripPrefix(spec.sha256, layout::kUploadScheme));
  if (!layout::IsDigest(digest)) {
    return Error(reason::kInvalidRequest, "the sha256 ", Quote(spec.sha256),
                 " is not 64 hex digits; give the digest as sha256sum prints "
                 "it");
  }
  spec.sha256 = digest;
  return absl::OkStatus();
}

absl::Status OffsetMismatch(const UploadSpec& spec, uint64_t committed) {
  return Error(reason::kUploadOffsetMismatch, "upload ", Quote(spec.upload_id),
               " cannot continue at offset ", spec.offset, ": this server has ",
               committed, " bytes of it; continue from there");
}

// Whether the client may succeed by asking again, so that the bytes are kept.
bool IsTransient(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) ||
         absl::IsDeadlineExceeded(status);
}

}  // namespace

// An upload, across the streams that carry it.
struct Uploads::Session {
  explicit Session(UploadSpec first_spec) : first(std::move(first_spec)) {}

  const UploadSpec first;
  // The number of the current lease. Each new stream takes the next number, and
  // only the stream that holds this one may write.
  std::atomic<uint64_t> lease = 0;
  std::atomic<uint64_t> committed = 0;
  // When a stream last left it, in Unix nanoseconds.
  std::atomic<int64_t> left_at = 0;

  // Held for the whole of an append or a commit.
  std::mutex mutex;
  // Null once the upload is stored or given up.
  std::unique_ptr<PartialUpload> bytes;
};

class Uploads::Stream final : public Upload {
 public:
  Stream(Uploads& uploads, UploadSpec spec, SessionPtr session)
      : uploads_(uploads),
        spec_(std::move(spec)),
        session_(std::move(session)),
        lease_(++session_->lease),
        position_(spec_.offset) {
    if (spec_.sha256.empty()) spec_.sha256 = session_->first.sha256;
  }
  ~Stream() override { session_->left_at = absl::GetCurrentTimeNanos(); }

  bool already_stored() const override { return false; }

  absl::Status Append(std::string data, const Context& context) override {
    ASSIGN_OR_RETURN(const auto lock, Lock(context));
    absl::Status status = Write(std::move(data), context);
    // Drop the bytes: an upload that filled the disk must not keep it full.
    if (!status.ok()) End();
    return status;
  }

  absl::StatusOr<ListedModel> Finish(const Context& context) override {
    ASSIGN_OR_RETURN(const auto lock, Lock(context));
    if (position_ != spec_.size_bytes.value_or(position_)) {
      return Error(reason::kUploadSizeMismatch, "the upload ended after ",
                   position_, " bytes, but size_bytes is ", *spec_.size_bytes,
                   "; send the whole file");
    }
    absl::StatusOr<ListedModel> stored = Commit(context);
    if (!IsTransient(stored.status())) End();
    return stored;
  }

  std::optional<uint32_t> crc32c() const override { return crc32c_; }

 private:
  // Waits for an older stream's last call, which may be a long commit.
  absl::StatusOr<std::unique_lock<std::mutex>> Lock(const Context& context) {
    std::unique_lock lock(session_->mutex, std::defer_lock);
    while (!lock.try_lock()) RETURN_IF_ERROR(context.Sleep(kPollInterval));
    if (session_->lease != lease_) {
      return Error(reason::kUploadSuperseded, "upload ", Quote(spec_.upload_id),
                   " was taken over by a newer stream; give each file an id of "
                   "its own");
    }
    if (session_->bytes == nullptr) return OffsetMismatch(spec_, 0);
    return lock;
  }

  absl::Status Write(std::string data, const Context& context) {
    PartialUpload& bytes = *session_->bytes;
    const uint64_t end = position_ + data.size();
    if (end > spec_.size_bytes.value_or(end)) {
      return Error(reason::kUploadSizeMismatch, "the upload has at least ", end,
                   " bytes, but size_bytes is ", *spec_.size_bytes,
                   "; give the file's true size");
    }
    RETURN_IF_ERROR(
        context.limits().upload_bytes.Check(end, "the upload's size"));
    // An older stream may have written more after the client asked where to
    // resume. Compare those bytes, and do not write them again.
    const uint64_t repeated = std::min(end, bytes.file().size) - position_;
    if (repeated > 0) {
      ASSIGN_OR_RETURN(
          const bool same,
          bytes.Holds(position_, absl::string_view(data).substr(0, repeated)));
      if (!same) {
        return Error(reason::kDigestMismatch, "upload ", Quote(spec_.upload_id),
                     " continues with other bytes than it had at offset ",
                     position_, "; start again from offset 0");
      }
      data.erase(0, repeated);
    }
    RETURN_IF_ERROR(WithRoom(uploads_.reclaim_, context,
                             [&] { return bytes.Append(data); }));
    position_ = end;
    session_->committed = bytes.file().size;
    return absl::OkStatus();
  }

  absl::StatusOr<ListedModel> Commit(const Context& context) {
    const std::string digest = session_->bytes->Digest();
    if (!spec_.sha256.empty() && spec_.sha256 != digest) {
      return Error(reason::kDigestMismatch, "the uploaded bytes have SHA-256 ",
                   digest, ", not ", spec_.sha256,
                   ", and were not stored; check the digest and send the file "
                   "again");
    }
    RETURN_IF_ERROR(session_->bytes->AwaitFlush());
    const StagedFile& file = session_->bytes->file();
    RETURN_IF_ERROR(uploads_.catalog_.AddUpload(digest, file, context));
    session_->bytes->MarkStored();
    crc32c_ = session_->bytes->crc32c();
    return Stored(digest, file.size);
  }

  void End() {
    uploads_.Forget(spec_.upload_id, *session_);
    session_->bytes.reset();
  }

  Uploads& uploads_;
  UploadSpec spec_;
  const SessionPtr session_;
  const uint64_t lease_;
  uint64_t position_;
  std::optional<uint32_t> crc32c_;
};

absl::StatusOr<std::unique_ptr<Upload>> Uploads::Begin(UploadSpec spec,
                                                       const Context& context) {
  RETURN_IF_ERROR(Normalize(spec, context));
  if (!spec.sha256.empty()) {
    ASSIGN_OR_RETURN(const std::optional<uint64_t> size,
                     WithRoom(reclaim_, context, [&] {
                       return catalog_.RenewUpload(spec.sha256, context);
                     }));
    if (size && *size != spec.size_bytes.value_or(*size)) {
      return Error(
          reason::kUploadSizeMismatch, "the file with that sha256 has ", *size,
          " bytes, but size_bytes is ", *spec.size_bytes, "; check both");
    }
    if (size) {
      Replace(spec.upload_id, nullptr);
      return std::make_unique<AlreadyStored>(Stored(spec.sha256, *size));
    }
  }
  if (spec.offset == 0) {
    ASSIGN_OR_RETURN(SessionPtr session, Start(spec, context));
    auto stream = std::make_unique<Stream>(*this, spec, session);
    Replace(spec.upload_id, std::move(session));
    return stream;
  }
  SessionPtr session = Find(spec.upload_id);
  const uint64_t committed = session ? session->committed.load() : 0;
  if (spec.offset > committed) return OffsetMismatch(spec, committed);
  const UploadSpec& first = session->first;
  if (spec.size_bytes != first.size_bytes ||
      (!spec.sha256.empty() && !first.sha256.empty() &&
       spec.sha256 != first.sha256)) {
    return Error(reason::kInvalidRequest, "upload ", Quote(spec.upload_id),
                 " began with another size_bytes or sha256; give each file an "
                 "id of its own, or start again from offset 0");
  }
  return std::make_unique<Stream>(*this, std::move(spec), std::move(session));
}

absl::StatusOr<Uploads::SessionPtr> Uploads::Start(const UploadSpec& spec,
                                                   const Context& context) {
  // An earlier attempt's bytes must not count against this one.
  Replace(spec.upload_id, nullptr);
  auto session = std::make_shared<Session>(spec);
  const auto attempt = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(StagedFile file, CreateStagedFile(staging_folder_));
    session->bytes = std::make_unique<PartialUpload>(std::move(file), usage_);
    return session->bytes->CheckRoom(spec.size_bytes.value_or(0));
  };
  RETURN_IF_ERROR(WithRoom(reclaim_, context, attempt));
  return session;
}

uint64_t Uploads::Query(const std::string& upload_id) {
  const SessionPtr session = Find(upload_id);
  return session ? session->committed.load() : 0;
}

std::vector<ListedModel> Uploads::List() {
  std::vector<ListedModel> uploads;
  const absl::MutexLock lock(&mutex_);
  uploads.reserve(sessions_.size());
  for (const auto& [id, session] : sessions_) {
    uploads.push_back({layout::kUnfinishedScheme + id,
                       ListedModel::Kind::kUnfinished, session->committed});
  }
  std::sort(uploads.begin(), uploads.end(),
            [](const auto& a, const auto& b) { return a.model < b.model; });
  return uploads;
}

absl::Status Uploads::Discard(const std::string& upload_id) {
  if (Find(upload_id) == nullptr) {
    return Error(reason::kModelNotFound,
                 "this server has no unfinished upload ", Quote(upload_id),
                 "; ask the replica that listed it");
  }
  Replace(upload_id, nullptr);
  return absl::OkStatus();
}

void Uploads::Expire(absl::Duration age) {
  // Destroyed after the lock, since deleting large files takes a while.
  std::vector<SessionPtr> idle;
  const absl::MutexLock lock(&mutex_);
  for (const auto& [id, session] : sessions_) {
    if (session.use_count() == 1) idle.push_back(session);
  }
  std::sort(idle.begin(), idle.end(), [](const auto& a, const auto& b) {
    return a->left_at < b->left_at;
  });
  for (const SessionPtr& session : idle) {
    if (sessions_.size() <= kMaxSessions &&
        absl::Now() - absl::FromUnixNanos(session->left_at) < age) {
      break;
    }
    sessions_.erase(session->first.upload_id);
  }
}

Uploads::SessionPtr Uploads::Find(const std::string& upload_id) {
  const absl::MutexLock lock(&mutex_);
  const auto found = sessions_.find(upload_id);
  return found == sessions_.end() ? nullptr : found->second;
}

void Uploads::Replace(const std::string& upload_id, SessionPtr session) {
  if (upload_id.empty()) return;
  SessionPtr older;
  {
    const absl::MutexLock lock(&mutex_);
    if (auto node = sessions_.extract(upload_id))
      older = std::move(node.mapped());
    if (session != nullptr) sessions_[upload_id] = std::move(session);
  }
  if (older != nullptr) {
    ++older->lease;
    // The older stream may linger on a dead connection, so free its bytes now.
    const std::unique_lock lock(older->mutex, std::try_to_lock);
    if (lock.owns_lock()) older->bytes.reset();
  }
  Expire(absl::InfiniteDuration());
}

void Uploads::Forget(const std::string& upload_id, const Session& session) {
  const absl::MutexLock lock(&mutex_);
  const auto found = sessions_.find(upload_id);
  if (found != sessions_.end() && found->second.get() == &session) {
    sessions_.erase(found);
  }
}

}  // namespace loadstone
