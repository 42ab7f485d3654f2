// A peer: ReadTensors as one would write it with gRPC's generated code and
// default settings. It has Loadstone's message size, packs small tensors too,
// reuses its messages, and knows the layout beforehand.

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/io/descriptor.h"
#include "grpcpp/server_builder.h"
#include "loadstone/v1/model_service.grpc.pb.h"
#include "tests/bench/contender.h"

namespace loadstone::bench {
namespace {

class PlainService final : public v1::ModelService::Service {
 public:
  explicit PlainService(const std::string& workload)
      : file_(open((workload + ".safetensors").c_str(), O_RDONLY)) {
    for (const Extent& e : ReadLayout(workload)) offsets_[e.name] = e.offset;
  }

  grpc::Status ReadTensors(
      grpc::ServerContext*, const v1::ReadTensorsRequest* request,
      grpc::ServerWriter<v1::ReadTensorsResponse>* writer) override {
    v1::ReadTensorsResponse response;
    uint64_t room = kMiB;
    int used = 0;
    const auto send = [&] {
      while (response.chunks_size() > used) {
        response.mutable_chunks()->RemoveLast();
      }
      writer->Write(response);
      room = kMiB;
      used = 0;
    };
    for (const auto& range : request->tensors()) {
      for (uint64_t done = 0; done < range.length();) {
        const uint64_t size = std::min(room, range.length() - done);
        // A chunk is overwritten and not cleared, which saves zeroing its data.
        if (used == response.chunks_size()) response.add_chunks();
        v1::TensorChunk& chunk = *response.mutable_chunks(used++);
        chunk.set_name(range.name());
        chunk.set_offset(range.offset() + done);
        chunk.mutable_data()->resize(size);
        if (!file_
                 .ReadAt(offsets_.at(range.name()) + chunk.offset(),
                         absl::MakeSpan(*chunk.mutable_data()))
                 .ok()) {
          return {grpc::StatusCode::INTERNAL, "cannot read the workload"};
        }
        done += size;
        room -= size;
        if (room == 0) send();
      }
    }
    if (used > 0) send();
    return grpc::Status::OK;
  }

 private:
  const Descriptor file_;
  absl::flat_hash_map<std::string, uint64_t> offsets_;
};

// Asks for the share of the model's bytes that is the `lane`th of `lanes`.
v1::ReadTensorsRequest ShareOf(const std::vector<Extent>& layout, int lane,
                               int lanes) {
  const uint64_t base = layout.front().offset;
  const uint64_t total = layout.back().offset + layout.back().size() - base;
  v1::ReadTensorsRequest request;
  for (const Extent& extent : layout) {
    const uint64_t begin = std::max(extent.offset, base + total * lane / lanes);
    const uint64_t end = std::min(extent.offset + extent.size(),
                                  base + total * (lane + 1) / lanes);
    if (begin >= end) continue;
    auto& range = *request.add_tensors();
    range.set_name(extent.name);
    range.set_offset(begin - extent.offset);
    range.set_length(end - begin);
  }
  return request;
}

}  // namespace

absl::Status ServePlain(Arguments arguments) {
  PlainService service(arguments[0]);
  int port = 0;
  const auto server =
      grpc::ServerBuilder()
          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(),
                            &port)
          .RegisterService(&service)
          .BuildAndStart();
  std::cout << "127.0.0.1:" << port << '\n' << std::flush;
  std::cin.get();
  return absl::OkStatus();
}

absl::Status StreamPlain(Arguments arguments) {
  const std::vector<Extent> layout = ReadLayout(arguments[1]);
  const int lanes = std::stoi(arguments[2]);
  std::vector<std::unique_ptr<v1::ModelService::Stub>> stubs(lanes);
  for (auto& stub : stubs) {
    stub = v1::ModelService::NewStub(PlainChannel(arguments[0]));
  }
  std::vector<char> memory(layout.back().offset + layout.back().size());
  absl::flat_hash_map<std::string, char*> places;
  for (const Extent& e : layout) places[e.name] = &memory[e.offset];

  std::atomic<bool> failed = false;
  const auto fetch = [&](int lane) {
    grpc::ClientContext context;
    const auto reader =
        stubs[lane]->ReadTensors(&context, ShareOf(layout, lane, lanes));
    for (v1::ReadTensorsResponse response; reader->Read(&response);) {
      for (const v1::TensorChunk& chunk : response.chunks()) {
        std::memcpy(places.at(chunk.name()) + chunk.offset(),
                    chunk.data().data(), chunk.data().size());
      }
    }
    if (!reader->Finish().ok()) failed = true;
  };
  return Compete([&](Stopwatch& stopwatch) -> absl::StatusOr<uint64_t> {
    std::fill(memory.begin(), memory.end(), 0);
    RETURN_IF_ERROR(stopwatch.Time([&] {
      std::vector<std::jthread> threads(lanes);
      for (int i = 0; i < lanes; ++i) threads[i] = std::jthread(fetch, i);
      threads.clear();
      return failed ? absl::UnknownError("a stream failed") : absl::OkStatus();
    }));
    uint64_t digest = 0;
    for (const Extent& e : layout) {
      digest += TensorDigest(e.name, {&memory[e.offset], e.size()});
    }
    return digest;
  });
}

}  // namespace loadstone::bench
