#include "core/sources/hub_source.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/base/digest.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {
namespace {

// The kinds of note, and what they hold.
constexpr char kCommitNote[] = "commit";  // A branch's last known commit.
constexpr char kFileNote[] = "file";      // "SIZE ETAG", or empty if missing.
constexpr char kPathsNote[] = "paths";    // Every path, each ended by a NUL.

constexpr uint64_t kMaxNoteBytes = 8 * kMiB;

HubPath TopOf(const HubPath& name) { return {name.repo, name.revision}; }

}  // namespace

class HubSource::CommitFolder final : public Folder {
 public:
  CommitFolder(HubSource& source, HubPath top)
      : source_(source), top_(std::move(top)) {}

  absl::StatusOr<FilePtr> Open(const std::string& path,
                               const Context& context) const override {
    return source_.Open({top_.repo, top_.revision, path}, context);
  }
  absl::StatusOr<std::vector<std::string>> List(
      const std::string& path, const Context& context) const override {
    ASSIGN_OR_RETURN(const std::string all, AllPaths(path, context));
    std::vector<std::string> paths;
    for (const absl::string_view file :
         absl::StrSplit(all, '\0', absl::SkipEmpty())) {
      if (ParentPath(file) == path) paths.emplace_back(file);
    }
    return paths;
  }
  absl::StatusOr<std::vector<std::string>> ListFolders(
      const std::string& path, const Context& context) const override {
    ASSIGN_OR_RETURN(const std::string all, AllPaths(path, context));
    return FoldersAmong(absl::StrSplit(all, '\0'), path);
  }

 private:
  absl::StatusOr<std::string> AllPaths(const std::string& folder,
                                       const Context& context) const {
    return source_.AllPaths({top_.repo, top_.revision, folder}, context);
  }

  HubSource& source_;
  const HubPath top_;
};

absl::StatusOr<ResolvedModel> HubSource::Resolve(HubPath name,
                                                 const Context& context) {
  ASSIGN_OR_RETURN(name.revision, CommitOf(name, context));
  return ResolvedModel{std::make_shared<CommitFolder>(*this, TopOf(name)),
                       TopOf(name).url(), name.path, name.url()};
}

absl::StatusOr<std::string> HubSource::CommitOf(const HubPath& name,
                                                const Context& context) {
  if (name.is_pinned()) return name.revision;
  const std::string key = NoteKey(kCommitNote, TopOf(name));
  if (client_->offline()) {
    if (std::optional<std::string> commit = Recall(key)) return *commit;
  }
  Answer answer;
  if (!name.path.empty()) {
    ASSIGN_OR_RETURN(answer, AskAboutFile(name, context));
  }
  if (answer.first.empty()) {
    ASSIGN_OR_RETURN(answer, AskForPaths(TopOf(name), context));
  }
  Note(key, answer.first);
  return answer.first;
}

absl::StatusOr<HubSource::Answer> HubSource::AskAboutFile(
    HubPath file, const Context& context) {
  ASSIGN_OR_RETURN(const HubClient::Lookup found, client_->Find(file, context));
  const std::string note =
      found.file ? absl::StrCat(found.file->size, " ", found.file->etag) : "";
  // A bare 404 may be a proxy's, and must not be believed for ever.
  if (!found.commit.empty()) {
    file.revision = found.commit;
    Note(NoteKey(kFileNote, file), note);
  }
  return Answer(found.commit, note);
}

absl::StatusOr<HubSource::Answer> HubSource::AskForPaths(
    HubPath top, const Context& context) {
  ASSIGN_OR_RETURN(HubClient::Listing listing, client_->List(top, context));
  std::sort(listing.paths.begin(), listing.paths.end());
  std::string note;
  for (const std::string& path : listing.paths) {
    if (NormalizePath(path).value_or("") == path) note.append(path) += '\0';
  }
  top.revision = listing.commit;
  Note(NoteKey(kPathsNote, top), note);
  return Answer(listing.commit, note);
}

absl::StatusOr<FilePtr> HubSource::Open(const HubPath& file,
                                        const Context& context) {
  RETURN_IF_ERROR(allowed_.Check(WithoutRevision(file)));
  std::optional<std::string> note =
      file.path.empty() ? "" : Recall(NoteKey(kFileNote, file));
  if (!note) {
    ASSIGN_OR_RETURN(const Answer answer, AskAboutFile(file, context));
    note = answer.second;
  }
  uint64_t size = 0;
  if (!absl::SimpleAtoi(note->substr(0, note->find(' ')), &size)) {
    return Error(reason::kFileMissing, "there is no file ", Quote(file.url()));
  }
  // Without the commit, so that commits share the files that they do not
  // change.
  return files_.Open(
      {.name = file.path,
       .identity = absl::StrCat(WithoutRevision(file), "#", *note),
       .size = size,
       .origin = client_->endpoint(),
       .fetch = client_->MakeFetcher(file, size)});
}

absl::StatusOr<std::string> HubSource::AllPaths(const HubPath& folder,
                                                const Context& context) {
  RETURN_IF_ERROR(allowed_.Check(WithoutRevision(folder)));
  std::optional<std::string> note = Recall(NoteKey(kPathsNote, TopOf(folder)));
  if (!note) {
    ASSIGN_OR_RETURN(const Answer answer, AskForPaths(TopOf(folder), context));
    note = answer.second;
  }
  return *std::move(note);
}

std::string HubSource::NoteKey(const char* kind, const HubPath& subject) const {
  return Sha256Hex(
      absl::StrCat(kind, " ", client_->endpoint(), " ", subject.url()));
}

std::optional<std::string> HubSource::Recall(const std::string& key) {
  std::string text;
  // The disk first, so that notes in use are not the next to be evicted.
  if (disk_->Get(key, 0, text)) return text;
  const absl::MutexLock lock(&mutex_);
  const auto found = notes_.find(key);
  if (found == notes_.end()) return std::nullopt;
  disk_->Put(key, 0, found->second);
  return found->second;
}

void HubSource::Note(const std::string& key, const std::string& text) {
  const absl::MutexLock lock(&mutex_);
  if (std::string old; !disk_->Get(key, 0, old) || old != text) {
    disk_->Put(key, 0, text);
  }
  if (note_bytes_ > kMaxNoteBytes) {
    notes_.clear();
    note_bytes_ = 0;
  }
  if (notes_.insert_or_assign(key, text).second) {
    note_bytes_ += key.size() + text.size();
  }
}

std::string WithoutRevision(const HubPath& name) {
  return kHubScheme + JoinPath(name.repo, name.path);
}

}  // namespace loadstone
