#ifndef LOADSTONE_CORE_REMOTE_HUB_HUB_ERRORS_H_
#define LOADSTONE_CORE_REMOTE_HUB_HUB_ERRORS_H_

#include "absl/status/status.h"
#include "core/remote/http/http.h"
#include "core/remote/hub/hub_path.h"

namespace loadstone {

// The error for a response with which the hub refused a request about
// `subject`.
absl::Status HubRefusal(const HubPath& subject, const HttpResponse& response);

// The error for a response that no hub would give.
absl::Status UnreadableHubAnswer(const HubPath& subject);

// Whether `status` is the MODEL_NOT_FOUND of a repository that exists but lacks
// the branch, tag or commit.
bool IsMissingRevision(const absl::Status& status);

// Whether the hub said that the repository is gone, or closed to the server.
bool IsAccessRefusal(const absl::Status& status);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_HUB_HUB_ERRORS_H_
