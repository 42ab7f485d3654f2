#include "core/loader/repository.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/loader/hub_mirror.h"
#include "core/remote/hub/hub_client.h"
#include "core/sources/published_source.h"

namespace loadstone {
namespace {

bool IsRepositoryIdPart(absl::string_view part) {
  constexpr size_t kMaxLength = 96;
  return !part.empty() && part.size() <= kMaxLength && part[0] != '.' &&
         absl::c_all_of(part, [](char c) {
           return absl::ascii_isalnum(c) || absl::StrContains("_-.", c);
         });
}

absl::StatusOr<std::shared_ptr<const ModelFolder>> LoadFromHub(
    Lookup& lookup, const RepositoryQuery& query, const Context& context) {
  absl::Status unknown =
      Error(reason::kModelNotFound, Quote(query.id),
            " is no published name, no folder under a root and no repository "
            "of the hub that --allow and the token cover; check the name "
            "against the list of models");
  if (!absl::StrContains(query.id, '/')) {
    return Error(reason::kModelNotFound, Quote(query.id),
                 " is no folder under a root; name a repository of the hub in "
                 "full, as 'openai-community/gpt2' for 'gpt2'");
  }
  const absl::StatusOr<const Source*> source = lookup.Resolve(
      HubPath{query.id, query.revision, query.path}.url(), context);
  if (HasReason(source.status(), reason::kSourceNotAllowed)) return unknown;
  RETURN_IF_ERROR(source.status());
  return MirrorHubRepository(lookup, **source, context);
}

// The failure of a model that does exist. It must not pass for a missing
// repository, a refused token or a bad request, on which clients load what they
// have cached.
absl::Status AsUnservable(const std::string& id, const absl::Status& error) {
  // This message would list the folder's other files.
  if (HasReason(error, reason::kModelNotFound)) {
    return Error(reason::kNotAModel, Quote(id),
                 " has no model to serve; 'loadstone ls' of it says why");
  }
  if (!absl::IsPermissionDenied(error) &&
      !HasReason(error, reason::kInvalidRequest))
    return error;
  return Error(reason::kNotAModel, Quote(id),
               " cannot be served: ", error.message());
}

}  // namespace

std::string BucketAddress(absl::string_view id, absl::string_view commit) {
  return absl::StrCat("s3://", kBucket, "/", id, "/", commit, "/");
}

bool IsRepositoryId(absl::string_view name) {
  const std::vector<absl::string_view> parts =
      absl::StrSplit(name, absl::MaxSplits('/', 1));
  return absl::c_all_of(parts, IsRepositoryIdPart);
}

absl::StatusOr<std::shared_ptr<const ModelFolder>> LoadRepository(
    Lookup& lookup, const RepositoryQuery& query, const FolderOptions& options,
    const Context& context) {
  const absl::StatusOr<const Source*> source =
      lookup.Resolve(query.id, context);
  if (IsAboutPublishedName(source.status())) {
    return HasReason(source.status(), reason::kModelNotFound)
               ? source.status()
               : AsUnservable(query.id, source.status());
  }
  if (HasReason(source.status(), reason::kModelNotFound) ||
      HasReason(source.status(), reason::kSourceNotAllowed)) {
    return LoadFromHub(lookup, query, context);
  }
  RETURN_IF_ERROR(source.status());
  const absl::StatusOr<Loaded<ModelFolder>> folder =
      LoadViewFolder(lookup, **source, v1::View(), options, context);
  if (!folder.ok()) return AsUnservable(query.id, folder.status());
  const std::string& commit = folder->value->commit();
  if (query.revision == "main" || query.revision == commit)
    return folder->value;
  return Error(reason::kModelChanged, Quote(query.id), " has no revision ",
               Quote(query.revision),
               ", or has changed since; start again with 'main', which is now ",
               commit);
}

}  // namespace loadstone
