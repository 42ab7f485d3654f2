// The bytes of a connection to the HTTP port, as far as their responses.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/folder/config_rewrite.h"
#include "core/loader/repository.h"
#include "server/http/bucket_protocol.h"
#include "server/http/hub_protocol.h"
#include "server/http/route.h"
#include "server/http/wire.h"

namespace loadstone::http {
namespace {

void Require(bool condition) {
  if (!condition) std::abort();
}

std::shared_ptr<const ModelFolder> MakeFolder() {
  std::vector<FolderFile> files;
  for (const char* path : {"a", "b/c", "b/d/e"})
    files.push_back(FolderFile::Stored(path, MakeMemoryFile(path, "0123456")));
  files.push_back(FolderFile::Stored("empty", MakeMemoryFile("empty", "")));
  return std::make_shared<const ModelFolder>(
      std::move(files), std::vector<std::string>{"a warning"},
      std::string(40, '0'));
}

void Answer(const Request& request) {
  AccessKeyId(request.Header("authorization"));
  const Route route = ParseRoute(request.method, request.target);
  if (route.repository.empty()) return;
  Require(IsRepositoryId(route.repository));
  Require(!absl::StrContains("/" + route.path + "/", "/../"));

  const auto folder = MakeFolder();
  absl::StatusOr<Response> response =
      route.is_bucket() ? AnswerAsBucket(route, request, folder)
                        : AnswerAsHub(route, request, folder);
  if (!response.ok()) {
    response = route.is_bucket() ? BucketError(response.status())
                                 : HubError(response.status());
  }
  if (const LazyBody& body = response->lazy; body.data_bytes > 0) {
    uint64_t total = 0;
    const auto count = [&](const TensorRun& run) {
      Require(run.begin <= run.end && run.end <= run.tensor.size_bytes());
      total += run.end - run.begin;
      return absl::OkStatus();
    };
    Require(body.for_each_run(count).ok() && total == body.data_bytes);
  }
  // No text of the request's may add a line to the head.
  const Response bare = {.status = response->status};
  Require(absl::c_count(SerializeHead(*response, true), '\n') ==
          absl::c_count(SerializeHead(bare, true), '\n') +
              std::ssize(response->headers));
}

void Serve(absl::string_view bytes) {
  RequestParser parser;
  // In two parts, as a socket may deliver them.
  const size_t half = bytes.size() / 2;
  for (const auto part : {bytes.substr(0, half), bytes.substr(half)}) {
    parser.Append(part);
    while (true) {
      const absl::StatusOr<std::optional<Request>> request = parser.Next();
      if (!request.ok()) return;
      const std::optional<Request>& whole = *request;
      if (!whole.has_value()) break;
      Answer(*whole);
    }
  }
}

}  // namespace
}  // namespace loadstone::http

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view bytes(reinterpret_cast<const char*>(data), size);
  loadstone::http::Serve(bytes);
  // The other text that the port's answers are made from.
  loadstone::SetConfigType(bytes, loadstone::DATA_TYPE_BF16);
  return 0;
}
