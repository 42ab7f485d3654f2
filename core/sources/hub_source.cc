#include "core/sources/hub_source.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/remote/http/time_limit.h"

namespace loadstone {
namespace {

// How long a call waits for the hub if it could go on with a known commit.
constexpr absl::Duration kOutagePatience = absl::Milliseconds(1800);

}  // namespace

// It lives for one call, and keeps the commit's listing for that long.
class HubSource::CommitFolder final : public Folder {
 public:
  CommitFolder(HubSource& source, HubPath top)
      : source_(source),
        top_(std::move(top)),
        files_(source.notes_.Files(top_)) {}

  absl::StatusOr<FilePtr> Open(const std::string& path,
                               const Context& context) const override {
    const HubPath name = {top_.repo, top_.revision, path};
    RETURN_IF_ERROR(source_.allowed_.Check(WithoutRevision(name)));
    ASSIGN_OR_RETURN(const std::optional<HubFile> file, Find(name, context));
    if (!file) {
      return Error(reason::kFileMissing, "there is no file ",
                   Quote(name.url()));
    }
    return source_.Open(name, *file);
  }

  absl::StatusOr<std::vector<std::string>> List(
      const std::string& path, const Context& context) const override {
    ASSIGN_OR_RETURN(std::vector<std::string> paths, PathsUnder(path, context));
    std::erase_if(paths, [&](const std::string& file) {
      return ParentPath(file) != path;
    });
    return paths;
  }

  absl::StatusOr<std::vector<std::string>> ListFolders(
      const std::string& path, const Context& context) const override {
    ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                     PathsUnder(path, context));
    return FoldersAmong({paths.begin(), paths.end()}, path);
  }

 private:
  // Gives nothing if the commit has no such file.
  absl::StatusOr<std::optional<HubFile>> Find(const HubPath& name,
                                              const Context& context) const {
    if (name.path.empty()) return std::nullopt;
    if (auto noted = source_.notes_.File(name)) return *std::move(noted);
    if (const absl::MutexLock lock(&mutex_); files_) {
      const auto listed = files_->find(name.path);
      if (listed == files_->end()) return std::nullopt;
      if (listed->second) return listed->second;
    }
    ASSIGN_OR_RETURN(HubClient::Lookup found,
                     source_.AskAboutFile(name, context));
    return std::move(found.file);
  }

  // The sorted paths of the files at any depth in `folder`.
  absl::StatusOr<std::vector<std::string>> PathsUnder(
      const std::string& folder, const Context& context) const {
    RETURN_IF_ERROR(source_.allowed_.Check(
        WithoutRevision({top_.repo, top_.revision, folder})));
    const absl::MutexLock lock(&mutex_);
    if (!files_) {
      ASSIGN_OR_RETURN(HubClient::Listing listing,
                       source_.AskForFiles(top_, context));
      files_ = std::move(listing.files);
    }
    const std::string prefix = folder.empty() ? "" : folder + "/";
    std::vector<std::string> paths;
    for (auto file = files_->lower_bound(prefix);
         file != files_->end() && file->first.starts_with(prefix); ++file) {
      paths.push_back(file->first);
    }
    return paths;
  }

  HubSource& source_;
  const HubPath top_;
  mutable absl::Mutex mutex_;
  mutable std::optional<HubFiles> files_;
};

absl::StatusOr<ResolvedModel> HubSource::Resolve(HubPath name,
                                                 const Context& context) {
  ASSIGN_OR_RETURN(name.revision, CommitOf(name, context));
  return ResolvedModel{std::make_shared<CommitFolder>(*this, name.top()),
                       name.top().url(), name.path, name.url()};
}

absl::StatusOr<std::string> HubSource::CommitOf(const HubPath& name,
                                                const Context& context) {
  if (name.is_pinned()) return name.revision;
  const std::optional<std::string> known = notes_.LastCommit(name);
  if (known && client_->offline()) return *known;
  absl::StatusOr<std::string> commit = AskForCommit(
      name,
      known ? EndingAfter(kOutagePatience, context, "no answer came in time")
            : context);
  if (commit.ok()) {
    notes_.SetLastCommit(name, *commit);
    notes_.SetRefused(name.repo, false);
    return commit;
  }
  if (IsMissingRevision(commit.status())) {
    notes_.SetLastCommit(name, "");
    return commit;
  }
  RETURN_IF_ERROR(context.Check());
  // Looked up again, because a refusal hides it.
  const std::optional<std::string> last = notes_.LastCommit(name);
  if (!last || IsAccessRefusal(commit.status())) return commit;
  if (warn_) {
    warn_("hub_unavailable", absl::StrCat("serving ", Quote(name.top().url()),
                                          " at its last known commit ", *last,
                                          ": ", commit.status().message()));
  }
  return *last;
}

absl::StatusOr<std::string> HubSource::AskForCommit(const HubPath& name,
                                                    const Context& context) {
  if (!name.path.empty()) {
    ASSIGN_OR_RETURN(const HubClient::Lookup found,
                     AskAboutFile(name, context));
    if (!found.commit.empty()) return found.commit;
  }
  ASSIGN_OR_RETURN(const HubClient::Listing listing,
                   AskForFiles(name.top(), context));
  return listing.commit;
}

absl::StatusOr<HubClient::Lookup> HubSource::AskAboutFile(
    const HubPath& file, const Context& context) {
  absl::StatusOr<HubClient::Lookup> found = client_->Find(file, context);
  RETURN_IF_ERROR(NoteRefusal(file, found.status()));
  // A bare 404 may be a proxy's, and must not be believed for ever.
  if (!found->commit.empty()) {
    notes_.SetFile({file.repo, found->commit, file.path}, found->file);
  }
  return found;
}

absl::StatusOr<HubClient::Listing> HubSource::AskForFiles(
    const HubPath& top, const Context& context) {
  absl::StatusOr<HubClient::Listing> listing = client_->List(top, context);
  RETURN_IF_ERROR(NoteRefusal(top, listing.status()));
  notes_.SetFiles({top.repo, listing->commit}, listing->files);
  return listing;
}

absl::Status HubSource::NoteRefusal(const HubPath& subject,
                                    absl::Status status) {
  if (IsAccessRefusal(status)) notes_.SetRefused(subject.repo, true);
  return status;
}

FilePtr HubSource::Open(const HubPath& name, const HubFile& file) {
  return files_.Open(
      {.name = name.path,
       // Without the commit, so that commits share the files that they do not
       // change.
       .identity =
           absl::StrCat(WithoutRevision(name), "#", file.size, " ", file.etag),
       .size = file.size,
       .origin = client_->endpoint(),
       .fetch = [this, name, fetch = client_->MakeFetcher(name, file.size)](
                    const RangeRequest& range, const Context& context) {
         return NoteRefusal(name, fetch(range, context));
       }});
}

std::string HubEtagOf(const ByteFile& file) {
  return file.identity().substr(file.identity().rfind(' ') + 1);
}

std::string WithoutRevision(const HubPath& name) {
  return kHubScheme + JoinPath(name.repo, name.path);
}

}  // namespace loadstone
