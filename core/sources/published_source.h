#ifndef LOADSTONE_CORE_SOURCES_PUBLISHED_SOURCE_H_
#define LOADSTONE_CORE_SOURCES_PUBLISHED_SOURCE_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/caller.h"
#include "core/base/context.h"
#include "core/sources/sources.h"
#include "core/store/publication.h"

namespace loadstone {

// The most published names that may lie between a caller and a model.
inline constexpr size_t kMaxPublishedChain = 8;

// A model, and the published names that led to it.
struct FollowedModel {
  // If there are any, `resolved_model` is the first.
  ResolvedModel model;
  // The one that the caller gave comes first.
  std::vector<Publication> chain;
  // Whether the caller may not learn what the names stand for. If so, the
  // errors of `model.folder` and its files have been through Conceal(), and
  // yours must be too if they could name a file or a hidden tensor.
  bool concealed = false;
};

// As Sources::Resolve(), but follows published names, resolving what each
// stands for as its publisher. MODEL_AMBIGUOUS if a root has such a name too.
absl::StatusOr<FollowedModel> FollowName(const Sources& sources,
                                         const Caller& caller,
                                         absl::string_view model,
                                         const Context& context);

// Resolves, as its publisher, an adapter that the view of `publication` merges.
// That is one of `owner.chain`. The result's files are concealed if the owner's
// are; an error is for the caller to conceal.
absl::StatusOr<FollowedModel> FollowAdapter(const Sources& sources,
                                            const FollowedModel& owner,
                                            const Publication& publication,
                                            const std::string& adapter,
                                            const Context& context);

// OK if a root has `name`, which is an ORG/NAME that `caller` may use, and
// MODEL_NOT_FOUND if none has. A link of that name that leads out of the
// caller's prefixes counts even if it dangles, so the answer tells nothing of
// what lies there.
absl::Status FindInRoots(const Sources& sources, const Caller& caller,
                         const std::string& name, const Context& context);

// Whether FollowName() failed on a name that is or may have been published, so
// that no other model may be taken for it.
bool IsAboutPublishedName(const absl::Status& status);
// Marks a failure as such. OK stays OK.
absl::Status AboutPublishedName(absl::Status status);

// Whether `caller` could read all that the publisher could, and so may learn
// the model and the view behind the name.
bool MayInspect(const Caller& caller, const Publication& publication);

// Keeps the code and reason of a failure of the model behind the published
// `name`, and drops the message. OK stays OK.
absl::Status Conceal(const absl::Status& status, absl::string_view name);

// MODEL_AMBIGUOUS, for a name that is both published and under a root.
absl::Status NameClash(absl::string_view name);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_SOURCES_PUBLISHED_SOURCE_H_
