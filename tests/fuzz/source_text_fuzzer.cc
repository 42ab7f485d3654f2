// Model names, and the text that the store and remote services give back.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "core/base/digest.h"
#include "core/remote/http/range_request.h"
#include "core/remote/hub/hub_client.h"
#include "core/remote/s3/s3_client.h"
#include "core/remote/s3/xml.h"
#include "core/store/layout.h"

namespace loadstone {
namespace {

// Clients send a resolved name back, so it must mean what it meant.
template <typename Path>
void CheckRoundTrip(const std::string& text) {
  const auto path = Path::Parse(text);
  if (!path.ok()) return;
  const auto again = Path::Parse(path->url());
  if (!again.ok() || again->url() != path->url()) std::abort();
}

void CheckContentRange(const std::string& text) {
  constexpr uint64_t kSize = 100;
  const auto sink = [](uint64_t offset, absl::string_view bytes) {
    if (offset > kSize - bytes.size()) std::abort();
    return true;
  };
  HttpRequest request;
  AskForRange({0, 10, sink}, "file", kSize, "", request);
  request.sink({206, {{"content-range", text}}}, "bytes").IgnoreError();
}

}  // namespace
}  // namespace loadstone

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  loadstone::CheckRoundTrip<loadstone::HubPath>(text);
  loadstone::CheckRoundTrip<loadstone::S3Path>(text);
  loadstone::CheckContentRange(text);
  loadstone::ParseXml(text);
  loadstone::layout::Name::Parse(text).IgnoreError();
  for (const bool is_bundle : {false, true}) {
    loadstone::layout::DecodeRef({is_bundle, loadstone::Sha256Hex(text)}, text)
        .IgnoreError();
  }
  return 0;
}
