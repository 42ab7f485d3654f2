#include "core/remote/hub/hub_errors.h"

#include <string>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {
namespace {

// Payloads that tell apart errors with the same reason.
constexpr char kMissingRevision[] = "loadstone/hub-missing-revision";
constexpr char kAccessRefusal[] = "loadstone/hub-access-refusal";

absl::Status Tagged(const char* payload, absl::Status status) {
  status.SetPayload(payload, absl::Cord());
  return status;
}

}  // namespace

absl::Status HubRefusal(const HubPath& subject, const HttpResponse& response) {
  const std::string code = response.header("x-error-code");
  const std::string message = response.header("x-error-message");
  const std::string repo = Quote(subject.repo);
  const std::string answer =
      absl::StrCat(" (HTTP ", response.status,
                   message.empty() ? "" : " " + Quote(message), ")");
  if (code == "GatedRepo") {
    return Tagged(
        kAccessRefusal,
        Error(reason::kModelGated, "the repository ", repo, " is gated", answer,
              "; accept its terms on the hub, and set the server's "
              "HF_TOKEN to a token of that account"));
  }
  if (code == "RevisionNotFound") {
    return Tagged(kMissingRevision,
                  Error(reason::kModelNotFound, "the repository ", repo,
                        " has no revision ", Quote(subject.revision),
                        "; name a branch, a tag or a commit"));
  }
  if (code == "EgressLimitReached" || response.status == 402) {
    return Error(
        reason::kSourceForbidden,
        "the server's account has used up its download allowance on the hub",
        answer, "; raise the allowance, or wait until it is renewed");
  }
  if (response.status == 401 && absl::StrContains(message, "expired")) {
    return Tagged(kAccessRefusal,
                  Error(reason::kSourceForbidden,
                        "the server's token for the hub has expired", answer,
                        "; set HF_TOKEN to an access token, which outlasts a "
                        "browser login"));
  }
  // The hub answers 401 for what is missing, so as not to give private names
  // away.
  const bool bad_token = absl::StartsWith(message, "Invalid credentials");
  if (code == "RepoNotFound" || response.status == 404 ||
      (response.status == 401 && !bad_token)) {
    return Tagged(kAccessRefusal,
                  Error(reason::kModelNotFound, "the hub has no repository ",
                        repo, " that the server can see", answer,
                        "; check the name or, if it is "
                        "private, the server's HF_TOKEN"));
  }
  if (response.status == 401 || response.status == 403) {
    return Tagged(
        kAccessRefusal,
        Error(reason::kSourceForbidden, "the hub forbids access to ", repo,
              answer, "; check the server's HF_TOKEN and its permissions"));
  }
  return Error(reason::kIoError, "the hub refused the request for ",
               Quote(subject.url()), answer,
               "; check the name, and the server's HF_ENDPOINT");
}

absl::Status UnreadableHubAnswer(const HubPath& subject) {
  return Error(reason::kSourceUnavailable, "the answer about ",
               Quote(subject.url()),
               " is not one that a hub gives; check the server's HF_ENDPOINT");
}

bool IsMissingRevision(const absl::Status& status) {
  return status.GetPayload(kMissingRevision).has_value();
}

bool IsAccessRefusal(const absl::Status& status) {
  return status.GetPayload(kAccessRefusal).has_value();
}

}  // namespace loadstone
