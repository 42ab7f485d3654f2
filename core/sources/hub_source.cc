#include "core/sources/hub_source.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/memory/memory_budget.h"
#include "core/remote/http/time_limit.h"
#include "core/sources/model_use.h"

namespace loadstone {
namespace {

// How long a call waits for the hub if it could go on with a known commit.
constexpr absl::Duration kOutagePatience = absl::Milliseconds(1800);

}  // namespace

// Charges the memory budget, if there is one, for a commit's list of files.
class HubSource::ListingMemory {
 public:
  explicit ListingMemory(MemoryBudget* budget) {
    if (budget != nullptr) charge_.emplace(*budget, "", MemoryUse::kWork);
  }

  // The result must outlive neither this nor `context`.
  ReserveMemory Reserver(const Context& context) {
    return [this, &context](uint64_t bytes) {
      return charge_ ? charge_->GrowTo(bytes, context) : absl::OkStatus();
    };
  }

 private:
  std::optional<MemoryCharge> charge_;
};

// It lives for one call, and keeps the commit's listing for that long.
class HubSource::CommitFolder final : public Folder {
 public:
  // `model` is as the caller named it.
  CommitFolder(HubSource& source, const HubPath& model,
               const std::string& commit)
      : source_(source),
        top_{model.repo, commit},
        use_(source.cached_, {WithoutRevision(model), commit, top_.url()}),
        memory_(source.memory_) {
    for (std::string& key : source.notes_.KeysOfRevision(model, commit))
      use_.AddNote(std::move(key));
  }

  // Takes the commit's listing from the notes, if they have it.
  absl::Status RecallFiles(const Context& context) {
    ASSIGN_OR_RETURN(files_,
                     source_.notes_.Files(top_, memory_.Reserver(context)));
    return absl::OkStatus();
  }

  absl::StatusOr<FilePtr> Open(const std::string& path,
                               const Context& context) const override {
    const HubPath name = {top_.repo, top_.revision, path};
    RETURN_IF_ERROR(source_.allowed_.Check(WithoutRevision(name)));
    ASSIGN_OR_RETURN(const std::optional<HubFile> file, Find(name, context));
    if (!file) {
      return Error(reason::kFileMissing, "there is no file ",
                   Quote(name.url()));
    }
    RemoteObject object = source_.Describe(name, *file);
    use_.AddFile(WithoutRevision(name), object, file->etag);
    return source_.files_.Open(std::move(object));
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
    if (auto noted = source_.notes_.File(name)) {
      use_.AddNote(source_.notes_.KeyOfFile(name));
      return *std::move(noted);
    }
    if (const absl::MutexLock lock(&mutex_); files_) {
      const auto listed = files_->find(name.path);
      if (listed == files_->end()) return std::nullopt;
      if (listed->second) return listed->second;
    }
    ASSIGN_OR_RETURN(HubClient::Lookup found,
                     source_.AskAboutFile(name, context));
    use_.AddNote(source_.notes_.KeyOfFile(name));
    return std::move(found.file);
  }

  // The sorted paths of the files at any depth in `folder`.
  absl::StatusOr<std::vector<std::string>> PathsUnder(
      const std::string& folder, const Context& context) const {
    RETURN_IF_ERROR(source_.allowed_.Check(
        WithoutRevision({top_.repo, top_.revision, folder})));
    const absl::MutexLock lock(&mutex_);
    if (!files_) {
      ASSIGN_OR_RETURN(
          HubClient::Listing listing,
          source_.AskForFiles(top_, memory_.Reserver(context), context));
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
  mutable ModelUse use_;
  mutable absl::Mutex mutex_;
  mutable ListingMemory memory_;
  mutable std::optional<HubFiles> files_;
};

absl::StatusOr<ResolvedModel> HubSource::Resolve(HubPath name,
                                                 const Context& context) {
  ASSIGN_OR_RETURN(const std::string commit, CommitOf(name, context));
  auto folder = std::make_shared<CommitFolder>(*this, name, commit);
  RETURN_IF_ERROR(folder->RecallFiles(context));
  name.revision = commit;
  return ResolvedModel{std::move(folder), name.top().url(), name.path,
                       name.url()};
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
  ListingMemory memory(memory_);
  ASSIGN_OR_RETURN(const HubClient::Listing listing,
                   AskForFiles(name.top(), memory.Reserver(context), context));
  return listing.commit;
}

absl::StatusOr<HubClient::Lookup> HubSource::AskAboutFile(
    const HubPath& file, const Context& context) {
  absl::StatusOr<HubClient::Lookup> found = client_->Find(file, context);
  RETURN_IF_ERROR(NoteRefusal(file, found.status()));
  // A bare 404 may be a proxy's, and must not be believed for ever.
  if (!found->commit.empty()) {
    notes_.SetFile({file.repo, found->commit, file.path}, found->file);
    notes_.SetAnswered(file);
  }
  return found;
}

absl::StatusOr<HubClient::Listing> HubSource::AskForFiles(
    const HubPath& top, const ReserveMemory& reserve, const Context& context) {
  absl::StatusOr<HubClient::Listing> listing =
      client_->List(top, reserve, context);
  RETURN_IF_ERROR(NoteRefusal(top, listing.status()));
  notes_.SetFiles({top.repo, listing->commit}, listing->files);
  notes_.SetAnswered(top);
  return listing;
}

absl::Status HubSource::NoteRefusal(const HubPath& subject,
                                    absl::Status status) {
  if (IsAccessRefusal(status)) notes_.SetRefused(subject);
  return status;
}

RemoteObject HubSource::Describe(const HubPath& name, const HubFile& file) {
  return {.name = name.path,
          // Without the commit, so that commits share the files that they do
          // not change.
          .identity = absl::StrCat(WithoutRevision(name), "#", file.size, " ",
                                   file.etag),
          .size = file.size,
          .origin = client_->endpoint(),
          .fetch = [this, name, fetch = client_->MakeFetcher(name, file.size)](
                       const RangeRequest& range, const Context& context) {
            return NoteRefusal(name, fetch(range, context));
          }};
}

std::string HubEtagOf(const ByteFile& file) {
  return file.identity().substr(file.identity().rfind(' ') + 1);
}

std::string WithoutRevision(const HubPath& name) {
  return kHubScheme + JoinPath(name.repo, name.path);
}

}  // namespace loadstone
