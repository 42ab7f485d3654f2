#include "core/sources/published_source.h"

#include <cerrno>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/cord.h"
#include "absl/strings/strip.h"
#include "core/base/descriptor_shortage.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/folder.h"

namespace loadstone {
namespace {

constexpr char kPublishedPayload[] = "loadstone/published";

template <typename T>
absl::StatusOr<T> ConcealFailure(absl::StatusOr<T> result,
                                 absl::string_view name) {
  if (result.ok()) return result;
  return Conceal(result.status(), name);
}

// A file that goes by a published name, in errors too.
class ConcealedFile final : public ByteFile {
 public:
  ConcealedFile(FilePtr inner, std::string name)
      : inner_(std::move(inner)), name_(std::move(name)) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return inner_->size(); }
  const std::string& identity() const override { return inner_->identity(); }
  absl::string_view link_target() const override {
    return inner_->link_target();
  }
  std::optional<absl::string_view> InMemory() const override {
    return inner_->InMemory();
  }
  absl::StatusOr<DiskPlace> ImmutablePlace(
      ByteExtent extent, const Context& context) const override {
    return ConcealFailure(inner_->ImmutablePlace(extent, context), name_);
  }
  bool is_remote() const override { return inner_->is_remote(); }
  bool Expect(absl::Span<const ByteExtent> extents,
              Expectations& expectations) const override {
    return inner_->Expect(extents, expectations);
  }
  absl::Status Fetch(absl::Span<const ByteExtent> extents,
                     const Context& context) const override {
    return Conceal(inner_->Fetch(extents, context), name_);
  }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    return Conceal(inner_->Read(ranges, context), name_);
  }
  absl::Status ReadInSequence(uint64_t offset, absl::Span<char> destination,
                              ReadAhead& read_ahead,
                              const Context& context) const override {
    return Conceal(inner_->Read(offset, destination, context, &read_ahead),
                   name_);
  }

  const FilePtr inner_;
  const std::string name_;
};

class ConcealedFolder final : public Folder {
 public:
  ConcealedFolder(FolderPtr inner, std::string name)
      : inner_(std::move(inner)), name_(std::move(name)) {}

  absl::StatusOr<FilePtr> Open(const std::string& path,
                               const Context& context) const override {
    ASSIGN_OR_RETURN(FilePtr file,
                     ConcealFailure(inner_->Open(path, context), name_));
    return std::make_shared<ConcealedFile>(std::move(file), name_);
  }
  absl::StatusOr<std::vector<std::string>> List(
      const std::string& path, const Context& context) const override {
    return ConcealFailure(inner_->List(path, context), name_);
  }
  absl::StatusOr<std::vector<std::string>> ListFolders(
      const std::string& path, const Context& context) const override {
    return ConcealFailure(inner_->ListFolders(path, context), name_);
  }

 private:
  const FolderPtr inner_;
  const std::string name_;
};

void ConcealModel(const std::string& name, ResolvedModel& model) {
  model.resolved_model = name;
  model.folder = std::make_shared<ConcealedFolder>(model.folder, name);
  // Cached results hold files, so they must hold the concealed ones.
  absl::StrAppend(&model.folder_id, "#", name);
}

// Resolves `model` into `followed.model`, or, if it is a published name, adds
// it to `followed.chain`.
absl::Status FollowOneName(const Sources& sources, const Caller& caller,
                           absl::string_view model, FollowedModel& followed,
                           const Context& context) {
  absl::StatusOr<ResolvedModel> direct =
      sources.Resolve(caller, model, context);
  const std::string name = NormalizePath(model).value_or("");
  if (IsPublishableName(name) && caller.prefixes.Covers(name)) {
    PublishedNames& names = sources.store().published();
    const absl::Status in_roots =
        HasReason(direct.status(), reason::kSourceNotAllowed)
            ? FindInRoots(sources, caller, name, context)
            : direct.status();
    if (in_roots.ok() && names.IsPublishedAsFarAsKnown(name, context))
      return NameClash(name);
    if (HasReason(in_roots, reason::kModelNotFound)) {
      absl::StatusOr<PublishedNames::Found> found = names.Find(name, context);
      RETURN_IF_ERROR(AboutPublishedName(found.status()));
      if (found->state == NameState::kRemoved)
        return AboutPublishedName(NotPublished(name, found->state));
      if (found->state == NameState::kPublished) {
        followed.chain.push_back(std::move(found->publication));
        return absl::OkStatus();
      }
    }
  }
  ASSIGN_OR_RETURN(followed.model, std::move(direct));
  return absl::OkStatus();
}

// Goes on from the last name of `followed.chain` until it has a model.
absl::Status FollowChain(const Sources& sources, const Caller& caller,
                         FollowedModel& followed, const Context& context) {
  while (followed.model.folder == nullptr) {
    // A copy, since the chain may grow.
    const Publication last = followed.chain.back();
    followed.concealed = followed.concealed || !MayInspect(caller, last);
    // Publishing refuses both, but replacing a name can lengthen the chains
    // through it, and two replicas can close a cycle at the same moment.
    if (followed.chain.size() > kMaxPublishedChain) {
      return Error(
          reason::kInvalidPath, "it leads through more than ",
          kMaxPublishedChain,
          " published names, or in a cycle; publish one of them again");
    }
    if (last.ref.empty()) {
      RETURN_IF_ERROR(FollowOneName(sources, last.publisher, last.model,
                                    followed, context));
    } else {
      ASSIGN_OR_RETURN(followed.model, sources.store().ResolveKept(last));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<FollowedModel> FollowName(const Sources& sources,
                                         const Caller& caller,
                                         absl::string_view model,
                                         const Context& context) {
  FollowedModel followed;
  RETURN_IF_ERROR(FollowOneName(sources, caller, model, followed, context));
  if (followed.chain.empty()) return followed;
  const std::string name = followed.chain.front().name;
  const absl::Status status = FollowChain(sources, caller, followed, context);
  RETURN_IF_ERROR(AboutPublishedName(
      followed.concealed ? Conceal(status, name)
                         : Annotate(status, "published name " + Quote(name))));
  followed.model.resolved_model = name;
  if (followed.concealed) ConcealModel(name, followed.model);
  return followed;
}

absl::StatusOr<FollowedModel> FollowAdapter(const Sources& sources,
                                            const FollowedModel& owner,
                                            const Publication& publication,
                                            const std::string& adapter,
                                            const Context& context) {
  FollowedModel followed;
  if (const auto kept = publication.adapter_refs.find(adapter);
      kept != publication.adapter_refs.end()) {
    ASSIGN_OR_RETURN(followed.model, sources.store().ResolveKept(
                                         {.model = adapter,
                                          .publisher = publication.publisher,
                                          .ref = kept->second}));
  } else {
    ASSIGN_OR_RETURN(
        followed, FollowName(sources, publication.publisher, adapter, context));
  }
  if (owner.concealed) ConcealModel(owner.chain.front().name, followed.model);
  return followed;
}

absl::Status FindInRoots(const Sources& sources, const Caller& caller,
                         const std::string& name, const Context& context) {
  absl::Status found = sources.Resolve(caller, name, context).status();
  if (!caller.prefixes.limited() ||
      !HasReason(found, reason::kSourceNotAllowed))
    return found;
  // A link led out of the prefixes. If a sibling that does not exist is simply
  // not found, the link is the name itself, and its target must not matter.
  const std::string sibling = JoinPath(ParentPath(name), RandomHex(16));
  std::vector<std::string> prefixes = caller.prefixes.list();
  prefixes.push_back(sibling + "/");
  Caller wider = caller;
  wider.prefixes = Prefixes(std::move(prefixes));
  if (HasReason(sources.Resolve(wider, sibling, context).status(),
                reason::kModelNotFound))
    return absl::OkStatus();
  // The link is ORG, and the folder that it leads to may have the name or not.
  return sources.Resolve(Caller(), name, context).status();
}

absl::Status AboutPublishedName(absl::Status status) {
  status.SetPayload(kPublishedPayload, absl::Cord());
  return status;
}

bool IsAboutPublishedName(const absl::Status& status) {
  return status.GetPayload(kPublishedPayload).has_value();
}

bool MayInspect(const Caller& caller, const Publication& publication) {
  if (!caller.prefixes.limited()) return true;
  const Caller& publisher = publication.publisher;
  return caller.owner() == publisher.owner() &&
         absl::c_all_of(publisher.prefixes.list(), [&](const auto& prefix) {
           return caller.prefixes.Covers(absl::StripSuffix(prefix, "/"));
         });
}

absl::Status Conceal(const absl::Status& status, absl::string_view name) {
  if (status.ok()) return status;
  // The server must still recognize this one, to free descriptors and retry.
  if (IsDescriptorShortage(status))
    return SystemError(EMFILE, "open " + Quote(name));
  const std::string reason = ReasonOf(status);
  return Error(
      {reason.c_str(), status.code()}, "the model published as ", Quote(name),
      " could not be read (", reason,
      "); if that lasts, its publisher gets the details by reading it");
}

absl::Status NameClash(absl::string_view name) {
  return Error(reason::kModelAmbiguous, Quote(name),
               " cannot be both a published name and a path under a root; "
               "use another name, or move what the root has");
}

}  // namespace loadstone
