#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "client/cpp/cluster.h"
#include "client/cpp/errors.h"
#include "client/cpp/progress.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/descriptor.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "loadstone/client.h"

namespace loadstone::client {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMessageBytes = 1 << 20;
// Small enough to stay in the processor's cache between reading and hashing.
constexpr size_t kHashBlockBytes = 128 << 10;
constexpr size_t kUploadIdLength = 32;
constexpr int kMostUnconfirmedAttempts = 3;

// `fields`, then `data` as the message's data field, with no copy of it.
grpc::ByteBuffer UploadMessage(const v1::UploadFileRequest& fields,
                               const grpc::Slice& data) {
  std::string head = fields.SerializeAsString();
  {
    constexpr uint32_t kLengthDelimited = 2;
    google::protobuf::io::StringOutputStream appender(&head);
    google::protobuf::io::CodedOutputStream output(&appender);
    output.WriteTag(v1::UploadFileRequest::kDataFieldNumber << 3 |
                    kLengthDelimited);
    output.WriteVarint64(data.size());
  }
  const grpc::Slice slices[] = {grpc::Slice(head), data};
  return grpc::ByteBuffer(slices, 2);
}

class FileUpload {
 public:
  FileUpload(Cluster& cluster, fs::path path, const CallOptions& call)
      : cluster_(cluster), path_(std::move(path)), call_(call) {}

  // Returns the stored file's name.
  absl::StatusOr<std::string> Run(bool hash_first) {
    // Without O_NONBLOCK, opening a named pipe would hang.
    file_ = Descriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat facts{};
    if (!file_.valid() || fstat(file_.get(), &facts) != 0) {
      return FileError(errno, "open", path_.native());
    }
    if (!S_ISREG(facts.st_mode)) {
      return Error(reason::kInvalidPath, Quote(path_.native()),
                   " is not a regular file; save it to one first");
    }
    size_ = facts.st_size;
    const std::string version = Version(facts);
    first_.set_upload_id(version.substr(0, kUploadIdLength));
    first_.set_size_bytes(size_);

    if (hash_first) {
      ASSIGN_OR_RETURN(*first_.mutable_sha256(), Hash());
    }
    v1::UploadFileResponse response;
    RETURN_IF_ERROR(cluster_.Retry({.sticky = true, .lookup = Lookup::kNone},
                                   call_, [&](Attempt& attempt) {
                                     return MarkRetryable(
                                         Send(attempt, response));
                                   }));
    const absl::Status checked = CheckStored(response);
    if (fstat(file_.get(), &facts) != 0 || Version(facts) != version) {
      return Changed();
    }
    RETURN_IF_ERROR(checked);
    ReportProgress(call_, size_, size_);
    return response.model();
  }

 private:
  // Identifies the file's current contents without reading them. Every process
  // gets the same value, so a later one can resume the upload.
  static std::string Version(const struct stat& facts) {
    utsname host{};
    uname(&host);
    return Sha256Hex(absl::StrCat(
        host.nodename, "/", facts.st_dev, "/", facts.st_ino, "/", facts.st_size,
        "/", facts.st_mtim.tv_sec, ".", facts.st_mtim.tv_nsec, "/",
        facts.st_ctim.tv_sec, ".", facts.st_ctim.tv_nsec));
  }

  absl::Status Changed() const {
    return Error(reason::kModelChanged, Quote(path_.native()),
                 " changed during its upload; upload it once it is complete");
  }

  absl::Status ReadExactly(uint64_t offset, absl::Span<char> block) const {
    ASSIGN_OR_RETURN(const size_t count, file_.ReadAt(offset, block));
    return count == block.size() ? absl::OkStatus() : Changed();
  }

  // Gives `take` the file's bytes from `offset` on, a block at a time.
  absl::Status Scan(uint64_t offset,
                    absl::FunctionRef<void(absl::string_view)> take) const {
    for (std::string block; offset < size_; offset += block.size()) {
      RETURN_IF_ERROR(CheckAlive(call_));
      block.resize(std::min<uint64_t>(kHashBlockBytes, size_ - offset));
      RETURN_IF_ERROR(ReadExactly(offset, absl::MakeSpan(block)));
      take(block);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Hash() const {
    Sha256 hash;
    RETURN_IF_ERROR(
        Scan(0, [&](absl::string_view block) { hash.Update(block); }));
    return hash.Hex();
  }

  void ExtendCrc(absl::string_view block) {
    crc_ = Crc32c(block, crc_);
    crc_bytes_ += block.size();
  }

  // Whether the server has this very file. A CRC shows damage on the way at a
  // fraction of the cost of SHA-256, but an older server gives none.
  absl::Status CheckStored(const v1::UploadFileResponse& response) {
    std::string digest = first_.sha256();
    if (digest.empty() && response.has_crc32c()) {
      // Nothing is left unless the upload was resumed.
      RETURN_IF_ERROR(Scan(
          crc_bytes_, [this](absl::string_view block) { ExtendCrc(block); }));
      if (response.crc32c() == crc_ && response.size_bytes() == size_)
        return absl::OkStatus();
      return Error(
          reason::kDigestMismatch, Quote(path_.native()),
          " differs in its size or CRC from what the server stored as ",
          Quote(response.model()), "; upload it again");
    }
    if (digest.empty()) {
      ASSIGN_OR_RETURN(digest, Hash());
    }
    if (response.model() == "sha256:" + digest) return absl::OkStatus();
    return Error(reason::kDigestMismatch, Quote(path_.native()),
                 " has SHA-256 ", digest, " but the server stored ",
                 Quote(response.model()), "; upload it again");
  }

  absl::Status Send(Attempt& attempt, v1::UploadFileResponse& response) {
    v1::QueryUploadRequest query;
    query.set_upload_id(first_.upload_id());
    v1::QueryUploadResponse state;
    RETURN_IF_ERROR(CallUnary(attempt, "QueryUpload", query, state));
    uint64_t offset = state.committed_bytes();
    if (offset > size_) return BadAnswer("it has more bytes than were sent");
    // How much this attempt stores is known only when the next one asks. So a
    // few attempts in a row count as progress without that confirmation.
    unconfirmed_attempts_ = offset > furthest_ ? 1 : unconfirmed_attempts_ + 1;
    attempt.progressed = unconfirmed_attempts_ <= kMostUnconfirmedAttempts;
    furthest_ = std::max(furthest_, offset);

    v1::UploadFileRequest fields = first_;
    fields.set_offset(offset);
    Call call(attempt, "UploadFile");
    do {
      ReportProgress(call_, offset, size_);
      const grpc::Slice data(std::min<uint64_t>(kMessageBytes, size_ - offset));
      // The slice is new, so nothing else reads it yet.
      auto* bytes = reinterpret_cast<char*>(const_cast<uint8_t*>(data.begin()));
      RETURN_IF_ERROR(ReadExactly(offset, {bytes, data.size()}));
      if (offset == crc_bytes_) ExtendCrc({bytes, data.size()});
      offset += data.size();
      if (!call.Write(UploadMessage(fields, data), offset == size_)) break;
      fields.Clear();
    } while (offset < size_);
    return call.FinishWith(response);
  }

  // Makes a failure transient if a new attempt can avoid it.
  absl::Status MarkRetryable(const absl::Status& status) {
    if (HasReason(status, reason::kUploadSuperseded)) {
      // Another process is sending this very file. Leave the id to it.
      first_.set_upload_id(RandomHex(kUploadIdLength / 2));
      furthest_ = 0;
    } else if (!HasReason(status, reason::kUploadOffsetMismatch)) {
      return status;
    }
    const std::string name = ReasonOf(status);
    return Error({name.c_str(), absl::StatusCode::kUnavailable},
                 status.message());
  }

  Cluster& cluster_;
  const fs::path path_;
  const CallOptions& call_;
  Descriptor file_;
  uint64_t size_ = 0;
  // The CRC-32C of the file's first `crc_bytes_`.
  uint32_t crc_ = 0;
  uint64_t crc_bytes_ = 0;
  uint64_t furthest_ = 0;
  int unconfirmed_attempts_ = 0;
  v1::UploadFileRequest first_;
};

// The size of each file by its relative name. Links are followed, since a
// Hugging Face snapshot is made of them.
absl::StatusOr<std::map<std::string, uint64_t>> ListFiles(
    const fs::path& folder) {
  std::map<std::string, uint64_t> sizes;
  std::error_code error;
  fs::recursive_directory_iterator entry(
      folder, fs::directory_options::follow_directory_symlink, error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    const fs::path& path = entry->path();
    // A torch.distributed.checkpoint folder hides its index under this name.
    const bool is_index =
        path.filename() == ".metadata" && fs::is_regular_file(path, error);
    if (absl::StartsWith(path.filename().native(), ".") && !is_index) {
      entry.disable_recursion_pending();
      continue;
    }
    struct stat facts{};
    if (stat(path.c_str(), &facts) != 0) {
      return FileError(errno, "open", path.native());
    }
    if (!S_ISREG(facts.st_mode)) continue;
    const std::string name = path.lexically_relative(folder);
    if (!IsValidUtf8(name)) {
      return Error(reason::kInvalidPath, "the name ", Quote(name),
                   " is not UTF-8; rename the file");
    }
    sizes[name] = facts.st_size;
  }
  if (error) return FileError(error.value(), "list", folder.native());
  if (sizes.empty()) {
    return Error(reason::kModelNotFound, "the folder ", Quote(folder.native()),
                 " has no files to upload");
  }
  return sizes;
}

absl::StatusOr<std::string> UploadFolder(Cluster& cluster,
                                         const fs::path& folder,
                                         const UploadOptions& options,
                                         const CallOptions& call) {
  ASSIGN_OR_RETURN(const auto sizes, ListFiles(folder));
  if (!options.entry.empty() && !sizes.contains(options.entry)) {
    return Error(reason::kFileMissing, Quote(folder.native()), " has no file ",
                 Quote(options.entry), "; name the entry relative to it");
  }
  uint64_t total = 0;
  for (const auto& [name, size] : sizes) total += size;
  uint64_t before = 0;
  CallOptions each = call;
  each.progress = [&](uint64_t done, uint64_t) {
    ReportProgress(call, before + done, total);
  };
  v1::CreateBundleRequest request;
  request.set_entry(options.entry);
  for (const auto& [name, size] : sizes) {
    ASSIGN_OR_RETURN(
        (*request.mutable_files())[name],
        FileUpload(cluster, folder / name, each).Run(options.hash_first));
    before += size;
  }
  v1::CreateBundleResponse response;
  RETURN_IF_ERROR(
      cluster.Unary("CreateBundle", request, response, call, {.sticky = true}));
  return response.model();
}

}  // namespace

absl::StatusOr<std::string> Client::Upload(const fs::path& path,
                                           const UploadOptions& options,
                                           const CallOptions& call) const {
  // Opening the file reports any error.
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    return UploadFolder(*cluster_, path, options, call);
  }
  if (!options.entry.empty()) {
    return Error(reason::kInvalidRequest,
                 "an entry is a file in a folder, and ", Quote(path.native()),
                 " is no folder");
  }
  // An upload loses its name, and nothing else tells such a file of one chunk
  // from a saved tensor.
  if (path.extension() == ".distcp") {
    return Error(reason::kFormatUnsupported, Quote(path.native()),
                 " is one rank's part of a distributed checkpoint; upload the "
                 "whole folder that it is in");
  }
  return FileUpload(*cluster_, path, call).Run(options.hash_first);
}

}  // namespace loadstone::client
