#include <atomic>
#include <cstdint>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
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
};

}  // namespace

// Prints the bytes streamed, then the seconds that each GetManifest took.
absl::Status Crowd(Arguments arguments) {
  v1::GetManifestRequest request;
  request.set_model(arguments[1]);
  ASSIGN_OR_RETURN(*request.mutable_view(), ParseView(arguments[2]));
  const auto stub = v1::ModelService::NewStub(PlainChannel(arguments[0]));
  const auto ask = [&] {
    grpc::ClientContext context;
    v1::GetManifestResponse response;
    const grpc::Status status = stub->GetManifest(&context, request, &response);
    return status.ok() ? absl::OkStatus()
                       : absl::UnknownError(status.error_message());
  };
  RETURN_IF_ERROR(ask());

  Streams streams{.address = arguments[0]};
  streams.request.set_model(request.model());
  *streams.request.mutable_view() = request.view();
  std::vector<std::jthread> clients(std::stoi(arguments[3]));
  for (int i = 0; i < clients.size(); ++i) {
    clients[i] =
        std::jthread(&Streams::Run, &streams, i < std::stoi(arguments[4]));
  }
  absl::Status status;
  std::vector<double> latencies;
  const absl::Time end = absl::Now() + absl::Seconds(std::stoi(arguments[5]));
  while (status.ok() && absl::Now() < end) {
    Stopwatch stopwatch;
    status = stopwatch.Time(ask);
    latencies.push_back(stopwatch.seconds());
    absl::SleepFor(absl::Milliseconds(10));
  }
  streams.over.Notify();
  clients.clear();
  if (streams.failures > 0) return absl::UnknownError("a stream failed");
  std::cout << streams.bytes << ' ' << absl::StrJoin(latencies, " ") << '\n';
  return status;
}

}  // namespace loadstone::bench
