#include <malloc.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/tensor/shape.h"
#include "loadstone/client.h"
#include "tests/bench/contender.h"
#include "tests/bench/view_json.h"

namespace loadstone::bench {

using client::Client;

absl::Status Stream(Arguments arguments) {
  // The settings that docs/cpp-client.md recommends.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  const std::string& model = arguments[1];
  ASSIGN_OR_RETURN(const v1::View view, ParseView(arguments[2]));
  ASSIGN_OR_RETURN(
      const Client client,
      Client::Connect(arguments[0], {.connections = std::stoi(arguments[3])}));
  ASSIGN_OR_RETURN(const auto manifest, client.GetManifest(model, view));
  const absl::Span<char> memory =
      ReadyMemory(manifest.contents().total_bytes());
  std::vector<client::Destination> destinations;
  char* next = memory.data();
  for (const v1::TensorInfo& info : manifest.tensors()) {
    destinations.push_back({info.name(), {next, info.size_bytes()}});
    next += info.size_bytes();
  }

  return Compete([&](Stopwatch& stopwatch) -> absl::StatusOr<uint64_t> {
    std::fill(memory.begin(), memory.end(), 0);
    RETURN_IF_ERROR(
        stopwatch.Time([&] { return client.Read(manifest, destinations); }));
    uint64_t digest = 0;
    for (const client::Destination& destination : destinations) {
      digest += TensorDigest(destination.name, destination.buffer);
    }
    return digest;
  });
}

absl::Status LoadShared(Arguments arguments) {
  ASSIGN_OR_RETURN(const v1::View view, ParseView(arguments[2]));
  return Compete([&](Stopwatch& stopwatch) -> absl::StatusOr<uint64_t> {
    client::LoadedModel model;
    RETURN_IF_ERROR(stopwatch.Time([&] {
      ASSIGN_OR_RETURN(const Client client, Client::Connect(arguments[0]));
      ASSIGN_OR_RETURN(model,
                       client.Load(arguments[1], view,
                                   {.route = client::Route::kSharedMemory}));
      for (const client::Tensor& tensor : model.tensors) {
        const volatile char* bytes = tensor.data.data();
        for (size_t i = 0; i < tensor.data.size(); i += 4096) {
          std::ignore = char{bytes[i]};
        }
        std::ignore = char{bytes[tensor.data.size() - 1]};
      }
      return absl::OkStatus();
    }));
    uint64_t digest = 0;
    for (const client::Tensor& tensor : model.tensors) {
      digest += TensorDigest(tensor.info.name(), tensor.data);
    }
    return digest;
  });
}

absl::Status List(Arguments arguments) {
  ASSIGN_OR_RETURN(const Client client, Client::Connect(arguments[0]));
  return Compete([&](Stopwatch& stopwatch) -> absl::StatusOr<uint64_t> {
    absl::StatusOr<client::Manifest> manifest;
    RETURN_IF_ERROR(stopwatch.Time([&] {
      manifest = client.GetManifest(arguments[1]);
      return manifest.status();
    }));
    uint64_t digest = 0;
    for (const v1::TensorInfo& info : manifest->tensors()) {
      digest += TensorDigest(info.name(), ShapeText(info.shape()));
    }
    return digest;
  });
}

// Its digest is the start of the SHA-256 that the server names the file by.
absl::Status Upload(Arguments arguments) {
  return Compete([&](Stopwatch& stopwatch) -> absl::StatusOr<uint64_t> {
    ASSIGN_OR_RETURN(const Client client, Client::Connect(arguments[0]));
    std::string model;
    RETURN_IF_ERROR(stopwatch.Time([&] {
      ASSIGN_OR_RETURN(model, client.Upload(arguments[1]));
      return absl::OkStatus();
    }));
    const std::string hex(absl::StripPrefix(model, "sha256:").substr(0, 16));
    return static_cast<uint64_t>(std::stoull(hex, nullptr, 16));
  });
}

}  // namespace loadstone::bench
