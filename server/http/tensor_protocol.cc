#include "server/http/tensor_protocol.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/sources/cached_models.h"
#include "loadstone/v1/tensor_bytes.pb.h"

namespace loadstone::http {
namespace {

absl::Status ParseTensorBytesRequest(const std::string& body,
                                     v1::TensorBytesRequest& request) {
  if (!request.ParseFromString(body) || request.fingerprint().empty()) {
    return Error(reason::kInvalidRequest,
                 "the body must be a TensorBytesRequest, in protobuf's binary "
                 "form and with the manifest's fingerprint");
  }
  // A step that is skipped in silence would give the wrong bytes.
  const size_t size = request.ByteSizeLong();
  request.DiscardUnknownFields();
  if (request.ByteSizeLong() == size) return absl::OkStatus();
  return Error(reason::kInvalidRequest,
               "the request has fields that this server does not know; upgrade "
               "the server");
}

absl::Status CheckNames(const ResolvedView& view, const std::string& digest) {
  if (digest.empty() || digest == view.NamesSha256()) return absl::OkStatus();
  return Error(reason::kInvalidRequest,
               "names_sha256 is not that of the view's tensors; take the "
               "offsets from the whole manifest, in its order");
}

// A view's tensors end to end, and the ranges of them that are wanted.
struct TensorBytes {
  absl::Status ForEachRun(LazyBody::RunSink sink) const {
    for (const auto& range : request.ranges())
      RETURN_IF_ERROR(ForEachRunIn({range.offset(), range.length()}, sink));
    return absl::OkStatus();
  }

  // Stops at the view's end.
  absl::Status ForEachRunIn(ByteExtent range, LazyBody::RunSink sink) const {
    const absl::Span<const uint64_t> starts = loaded.value->starts();
    const uint64_t end = std::min(range.offset + range.length, starts.back());
    size_t i = absl::c_upper_bound(starts, range.offset) - starts.begin() - 1;
    for (uint64_t at = range.offset; at < end; at = starts[++i]) {
      const NamedTensor& named = loaded.value->tensors()[i];
      RETURN_IF_ERROR(
          sink({*named.tensor, at - starts[i],
                std::min(end, starts[i + 1]) - starts[i], named.name}));
    }
    return absl::OkStatus();
  }

  v1::TensorBytesRequest request;
  Loaded<ResolvedView> loaded;
};

// Nobody waits for bytes that are fetched on a guess, so the disk cache must be
// large enough to keep them. They may also have been read already, on another
// of the client's connections, and must then not have been evicted since.
bool IsWorthGuessing(const Backend& backend,
                     const Loaded<ResolvedView>& loaded) {
  const CachedModels* const cached = backend.sources.cached_models();
  const uint64_t enough =
      std::clamp(loaded.value->total_bytes(), kGiB, 4 * kGiB);
  return cached != nullptr && cached->disk()->room() >= enough &&
         absl::c_any_of(loaded.files, [](const auto& file) {
           return file.second->is_remote();
         });
}

}  // namespace

absl::StatusOr<Response> AnswerWithTensorBytes(const Request& request,
                                               const Backend& backend,
                                               RequestScope& scope) {
  // An empty step takes two bytes on the wire, and about this many times as
  // many once parsed.
  constexpr uint64_t kParsedGrowth = 64;
  // Far below where a sum of lengths could overflow.
  constexpr uint64_t kMostBytes = uint64_t{1} << 60;
  RETURN_IF_ERROR(scope.Reserve(kParsedGrowth * request.body.size()));
  const auto bytes = std::make_shared<TensorBytes>();
  v1::TensorBytesRequest& wanted = bytes->request;
  RETURN_IF_ERROR(ParseTensorBytesRequest(request.body, wanted));
  scope.set_model(wanted.model());
  ASSIGN_OR_RETURN(bytes->loaded,
                   backend.loader.LoadViewAgain(
                       scope.caller(), wanted.model(), wanted.view(),
                       wanted.fingerprint(), scope.context()));
  RETURN_IF_ERROR(bytes->loaded.CheckFingerprint(wanted.fingerprint()));
  const ResolvedView& view = *bytes->loaded.value;
  RETURN_IF_ERROR(view.CheckFits());
  RETURN_IF_ERROR(CheckNames(view, wanted.names_sha256()));
  if (wanted.ranges().empty()) {
    RETURN_IF_ERROR(view.CheckAllSupported());
    wanted.add_ranges()->set_length(view.total_bytes());
  }

  Response response = {
      .headers = {{"Content-Type", "application/octet-stream"},
                  {"X-Loadstone-Fingerprint", bytes->loaded.fingerprint}}};
  LazyBody& body = response.lazy;
  for (const auto& range : wanted.ranges()) {
    if (!RangeFits(range.offset(), range.length(), view.total_bytes()) ||
        !RangeFits(body.data_bytes, range.length(), kMostBytes)) {
      return Error(reason::kRangeOutOfBounds, "the view's tensors have ",
                   view.total_bytes(), " bytes, so there are no ",
                   range.length(), " at offset ", range.offset(),
                   "; keep the range within the manifest's total_bytes");
    }
    body.data_bytes += range.length();
  }
  body.checksums = wanted.checksums();
  body.for_each_run = [bytes](LazyBody::RunSink sink) {
    return bytes->ForEachRun(sink);
  };
  if (wanted.ranges_size() == 1 && IsWorthGuessing(backend, bytes->loaded)) {
    const ByteExtent next = backend.trends.Note(
        wanted.fingerprint(), {wanted.ranges(0).offset(), body.data_bytes});
    body.for_each_guessed_run = [bytes, next](LazyBody::RunSink sink) {
      return bytes->ForEachRunIn(next, sink);
    };
  }
  body.check_before_end = [bytes, &scope] {
    return bytes->loaded.CheckUnchanged(scope.context());
  };
  return response;
}

Response TensorProtocolGreeting() {
  return {.headers = {{"X-Loadstone-Protocol", "1"}}};
}

}  // namespace loadstone::http
