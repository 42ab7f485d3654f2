#include <atomic>
#include <cstdint>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"
#include "core/base/status.h"
#include "loadstone/client.h"
#include "loadstone/v1/model_service.grpc.pb.h"
#include "tests/bench/contender.h"
#include "tests/bench/view_json.h"

namespace loadstone::bench {
namespace {

// Clients that stream a model over and over, each on its own connection.
struct Streams {
  std::string address;
  v1::ReadTensorsRequest request;
  absl::Notification over;
  std::atomic<uint64_t> bytes = 0;
  std::atomic<int> failures = 0;

  // A client that stalls takes one message and then leaves its stream open.
  void Run(bool stalls) {
    const auto stub = v1::ModelService::NewStub(PlainChannel(address));
    while (!over.HasBeenNotified()) {
      grpc::ClientContext context;
      const auto reader = stub->ReadTensors(&context, request);
      for (v1::ReadTensorsResponse response; reader->Read(&response);) {
        for (const auto& chunk : response.chunks())
          bytes += chunk.data().size();
        if (stalls) over.WaitForNotification();
        if (over.HasBeenNotified()) context.TryCancel();
      }
      if (!reader->Finish().ok() && !over.HasBeenNotified()) ++failures;
    }
  }

  // The same through our client, and so over HTTP, a part of a tensor at a
  // time.
  absl::Status RunClient(bool stalls) {
    constexpr uint64_t kPartBytes = 48 << 20;
    ASSIGN_OR_RETURN(const client::Client reader,
                     client::Client::Connect(address, {.connections = 1}));
    ASSIGN_OR_RETURN(const client::Manifest manifest,
                     reader.GetManifest(request.model(), request.view()));
    const absl::Span<char> memory = ReadyMemory(kPartBytes);
    const client::CallOptions call = {.progress = [&](uint64_t, uint64_t) {
      if (stalls) over.WaitForNotification();
    }};
    for (size_t i = 0; !over.HasBeenNotified(); ++i) {
      const auto& info = manifest.tensors()[i % manifest.tensors().size()];
      const auto part = memory.subspan(0, info.size_bytes());
      RETURN_IF_ERROR(reader.Read(manifest, {{info.name(), part, 0}}, call));
      bytes += part.size();
    }
    return absl::OkStatus();
  }
};

}  // namespace

// Streams until its input ends, then prints the count of bytes.
absl::Status Crowd(Arguments arguments) {
  Streams streams{.address = arguments[0]};
  streams.request.set_model(arguments[1]);
  ASSIGN_OR_RETURN(*streams.request.mutable_view(), ParseView(arguments[2]));
  std::vector<std::jthread> clients(std::stoi(arguments[3]));
  for (int i = 0; i < clients.size(); ++i) {
    clients[i] = std::jthread([&, stalls = i < std::stoi(arguments[4])] {
      if (arguments[5] == "gRPC") return streams.Run(stalls);
      if (!streams.RunClient(stalls).ok()) ++streams.failures;
    });
  }
  std::cin.get();
  std::cout << streams.bytes << '\n';
  streams.over.Notify();
  clients.clear();
  return streams.failures == 0 ? absl::OkStatus()
                               : absl::UnknownError("a stream failed");
}

}  // namespace loadstone::bench
