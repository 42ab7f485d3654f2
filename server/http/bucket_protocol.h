#ifndef LOADSTONE_SERVER_HTTP_BUCKET_PROTOCOL_H_
#define LOADSTONE_SERVER_HTTP_BUCKET_PROTOCOL_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/folder/model_folder.h"
#include "server/http/message.h"
#include "server/http/route.h"

namespace loadstone::http {

// The access key id in an Authorization header of AWS's Signature Version 4,
// or nothing if the header is of another kind. The signature is not looked at.
std::optional<std::string> AccessKeyId(absl::string_view authorization);

// Answers S3's GetObject, HeadObject or ListObjectsV2 from the repository that
// the route names.
absl::StatusOr<Response> AnswerAsBucket(
    const Route& route, const Request& request,
    const std::shared_ptr<const ModelFolder>& folder);

// `error` as S3 would send it.
Response BucketError(const absl::Status& error);

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_BUCKET_PROTOCOL_H_
