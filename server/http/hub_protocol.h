#ifndef LOADSTONE_SERVER_HTTP_HUB_PROTOCOL_H_
#define LOADSTONE_SERVER_HTTP_HUB_PROTOCOL_H_

#include <memory>

#include "absl/status/statusor.h"
#include "core/folder/model_folder.h"
#include "server/http/message.h"
#include "server/http/route.h"

namespace loadstone::http {

// Answers a route of the hub's protocol from the repository that it names.
absl::StatusOr<Response> AnswerAsHub(
    const Route& route, const Request& request,
    const std::shared_ptr<const ModelFolder>& folder);

// `error` in the form that makes the hub's clients do the right thing.
Response HubError(const absl::Status& error);

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_HUB_PROTOCOL_H_
