#include "server/http/exchange.h"

#include <optional>
#include <utility>

#include "core/base/status.h"
#include "server/http/bucket_protocol.h"
#include "server/http/hub_protocol.h"
#include "server/http/tensor_protocol.h"

namespace loadstone::http {
namespace {

Operation OperationOf(const Route& route, const Request& request) {
  const auto length = request.method == "GET" ? Operation::Length::kStream
                                              : Operation::Length::kShort;
  switch (route.kind) {
    case Route::Kind::kUnknown:
    case Route::Kind::kGreeting:
      return {"HttpOther", Access::kRead, Operation::Length::kShort};
    case Route::Kind::kTensorBytes:
      return {"TensorBytes", Access::kRead, Operation::Length::kStream};
    case Route::Kind::kFile:
      return {"HubFile", Access::kRead, length};
    case Route::Kind::kObject:
      return {"BucketObject", Access::kRead, length};
    default:
      return {route.is_bucket() ? "BucketList" : "HubList", Access::kRead,
              Operation::Length::kShort};
  }
}

Response PlainError(int status, const absl::Status& error) {
  return {.status = status,
          .headers = {{"Content-Type", "text/plain"}},
          .text = absl::StrCat(error.message(), "\n"),
          .outcome = error};
}

}  // namespace

Exchange::Exchange(RequestGate& gate, const Backend& backend,
                   SocketStream& stream, const Request& request,
                   std::string peer)
    : gate_(gate),
      backend_(backend),
      request_(request),
      route_(ParseRoute(request.method, request.target)),
      scope_(OperationOf(route_, request), gate.options().limits,
             {.request_id = request.Header("x-request-id"),
              .peer = std::move(peer),
              // Once bytes flow, a write tells of a client that has gone.
              .client_left =
                  [this, &stream] {
                    return !sender_.has_begun() && stream.PeerLeft();
                  }}),
      sender_(stream, scope_, backend, gate.options().stall_timeout) {
  scope_.set_model(route_.repository);
  scope_.CountReceived(request.body.size());
}

// A caller that was not admitted gets one short answer on a connection, so that
// it cannot hold that connection by leaving many answers unread.
bool Exchange::Serve() {
  if (route_.kind == Route::Kind::kGreeting)
    return Finish(TensorProtocolGreeting(), /*keep_alive=*/false);
  if (route_.kind == Route::Kind::kUnknown) {
    const absl::Status unknown =
        Error(reason::kInvalidRequest,
              "this port serves models to the hub's clients and as the bucket "
              "'models'; try /api/models/ORG/NAME");
    return Finish(PlainError(404, unknown), /*keep_alive=*/false);
  }
  if (const absl::Status admitted = Admit(); !admitted.ok())
    return Finish(ErrorResponse(admitted), /*keep_alive=*/false);

  absl::Status outcome;
  const absl::Status status = RequestGate::Run(scope_, [&]() -> absl::Status {
    absl::StatusOr<Response> answer = Answer();
    if (backend_.FreeDescriptorsAfter(answer.status())) answer = Answer();
    ASSIGN_OR_RETURN(Response response, std::move(answer));
    RETURN_IF_ERROR(scope_.Reserve(response.text.size()));
    outcome = response.outcome;
    return sender_.Send(std::move(response), request_.method != "HEAD",
                        request_.keep_alive);
  });
  if (!status.ok() && !sender_.has_begun())
    return Finish(ErrorResponse(status), request_.keep_alive);
  // After the head, closing early is the only way to tell of a failure.
  gate_.Finish(scope_, status.ok() ? outcome : status);
  return status.ok() && request_.keep_alive;
}

void Exchange::Refuse(const absl::Status& error) {
  const int status = HasReason(error, reason::kLimitExceeded) ? 413 : 400;
  Finish(PlainError(status, error), /*keep_alive=*/false);
}

bool Exchange::Finish(Response response, bool keep_alive) {
  const absl::Status outcome = response.outcome;
  const absl::Status sent =
      sender_.Send(std::move(response), request_.method != "HEAD", keep_alive);
  gate_.Finish(scope_, outcome);
  return sent.ok() && keep_alive;
}

absl::Status Exchange::Admit() {
  const absl::string_view authorization = request_.Header("authorization");
  const std::optional<std::string> key_id = AccessKeyId(authorization);
  if (!key_id.has_value()) return gate_.Admit(scope_, authorization);
  RETURN_IF_ERROR(gate_.Admit(scope_, "Bearer " + *key_id));
  if (!gate_.requires_token() || scope_.caller().access == Access::kRead)
    return absl::OkStatus();
  return Error(reason::kBadCredentials,
               "a read-write token may not be an access key id, since those "
               "are often logged; use a read-only token, and replace this one");
}

absl::StatusOr<Response> Exchange::Answer() {
  if (route_.kind == Route::Kind::kTensorBytes)
    return AnswerWithTensorBytes(request_, backend_, scope_);
  if (route_.kind == Route::Kind::kHeadBucket) return Response();
  if (route_.repository.empty()) {
    return Error(reason::kInvalidRequest,
                 "the bucket lists one model at a time; give the prefix "
                 "ORG/NAME/COMMIT/, which 'loadstone files ORG/NAME' prints");
  }
  ASSIGN_OR_RETURN(
      const auto folder,
      backend_.loader.LoadRepository(
          scope_.caller(), {route_.repository, route_.revision, route_.path},
          scope_.context()));
  return route_.is_bucket() ? AnswerAsBucket(route_, request_, folder)
                            : AnswerAsHub(route_, request_, folder);
}

Response Exchange::ErrorResponse(const absl::Status& error) const {
  return route_.is_bucket() ? BucketError(error) : HubError(error);
}

}  // namespace loadstone::http
