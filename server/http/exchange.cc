#include "server/http/exchange.h"

#include <algorithm>
#include <cerrno>
#include <optional>
#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"
#include "server/http/bucket_protocol.h"
#include "server/http/hub_protocol.h"
#include "server/http/wire.h"

namespace loadstone::http {
namespace {

// Small enough to stay in the processor's cache between filling and sending.
constexpr uint64_t kBufferBytes = 256 * kKiB;

Operation OperationOf(const Route& route, const Request& request) {
  const auto length = request.method == "GET" ? Operation::Length::kStream
                                              : Operation::Length::kShort;
  switch (route.kind) {
    case Route::Kind::kUnknown:
      return {"HttpOther", Access::kRead, Operation::Length::kShort};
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
      stream_(stream),
      request_(request),
      route_(ParseRoute(request.method, request.target)),
      scope_(OperationOf(route_, request), gate.options().limits,
             {.request_id = request.Header("x-request-id"),
              .peer = std::move(peer),
              // Once bytes flow, a write tells of a client that has gone.
              .client_left =
                  [this] { return !head_sent_ && stream_.PeerLeft(); }}),
      filler_(backend.bands, scope_.context()) {
  scope_.set_model(route_.repository);
  scope_.CountReceived(request.body.size());
}

bool Exchange::Serve() {
  if (route_.kind == Route::Kind::kUnknown) {
    return Finish(PlainError(
        404, Error(reason::kInvalidRequest,
                   "this port serves models to the hub's clients and as the "
                   "bucket 'models'; try /api/models/ORG/NAME")));
  }
  Response response;
  absl::Status status = Admit();
  if (status.ok()) {
    status = RequestGate::Run(scope_, [&]() -> absl::Status {
      absl::StatusOr<Response> answer = Answer();
      if (backend_.FreeDescriptorsAfter(answer.status())) answer = Answer();
      ASSIGN_OR_RETURN(response, std::move(answer));
      RETURN_IF_ERROR(scope_.Reserve(response.text.size()));
      return Send(response);
    });
  }
  if (!status.ok() && !head_sent_) return Finish(ErrorResponse(status));
  // After the head, closing early is the only way to tell of a failure.
  gate_.Finish(scope_, status.ok() ? response.outcome : status);
  return status.ok() && request_.keep_alive;
}

bool Exchange::Refuse(const absl::Status& error) {
  return Finish(
      PlainError(HasReason(error, reason::kLimitExceeded) ? 413 : 400, error));
}

bool Exchange::Finish(Response response) {
  const absl::Status sent = Send(response);
  gate_.Finish(scope_, response.outcome);
  return sent.ok() && request_.keep_alive;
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

absl::StatusOr<Response> Exchange::Answer() const {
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

absl::Status Exchange::Send(Response& response) {
  if (request_.method == "HEAD") return SendBody(response, "");
  if (response.file == nullptr || response.length == 0)
    return SendBody(response, response.text);
  return SendFile(response);
}

// The head waits for the first full buffer, so that a client that resumes at a
// byte that cannot be made is told why.
absl::Status Exchange::SendFile(Response& response) {
  const BufferPool::Buffer buffer = backend_.buffers.Take(kBufferBytes);
  if (buffer == nullptr) return SystemError(ENOMEM, "get a buffer");
  uint64_t skipped = response.offset;
  uint64_t unfilled = response.length;
  uint64_t used = 0;
  for (const OutputFile::Piece& piece : response.file->pieces()) {
    uint64_t offset = std::min(skipped, piece.content.size_bytes());
    skipped -= offset;
    const uint64_t end =
        std::min(piece.content.size_bytes(), offset + unfilled);
    while (offset < end) {
      const uint64_t count = std::min(end - offset, kBufferBytes - used);
      const absl::Status filled = filler_.Fill(piece.content, offset, end,
                                               {buffer.get() + used, count});
      if (!filled.ok())
        return piece.name.empty()
                   ? filled
                   : Annotate(filled, "tensor " + Quote(piece.name));
      offset += count;
      used += count;
      unfilled -= count;
      if (used < kBufferBytes && unfilled > 0) continue;
      RETURN_IF_ERROR(
          SendBody(response, {buffer.get(), std::exchange(used, 0)}));
    }
    if (unfilled == 0) break;
  }
  return absl::OkStatus();
}

absl::Status Exchange::SendBody(Response& response, absl::string_view bytes) {
  if (!head_sent_) {
    response.AddHeader("X-Request-Id", scope_.request_id());
    head_sent_ = true;
    RETURN_IF_ERROR(Write(SerializeHead(response, request_.keep_alive)));
  }
  RETURN_IF_ERROR(Write(bytes));
  scope_.CountSent(bytes.size());
  return absl::OkStatus();
}

absl::Status Exchange::Write(absl::string_view bytes) {
  while (!bytes.empty()) {
    const auto may_wait = [&] {
      const absl::Duration waited = scope_.StalledFor();
      // A paused client must not keep a band from other streams.
      if (waited >= SequentialFiller::kPatience) filler_.NoteWait(waited);
      return scope_.evicted() || waited > gate_.options().stall_timeout
                 ? scope_.StalledError()
                 : absl::OkStatus();
    };
    scope_.BeginClientWait();
    const absl::StatusOr<size_t> count = stream_.WriteSome(bytes, may_wait);
    filler_.NoteWait(scope_.StalledFor());
    scope_.EndClientWait();
    RETURN_IF_ERROR(count.status());
    bytes.remove_prefix(*count);
  }
  return absl::OkStatus();
}

}  // namespace loadstone::http
