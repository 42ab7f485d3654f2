#include "tests/bench/contender.h"

#include <isa-l/crc.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <iostream>

#include "core/base/status.h"
#include "grpcpp/create_channel.h"

namespace loadstone::bench {

absl::Status Stopwatch::Time(absl::FunctionRef<absl::Status()> work) {
  // Reading the CPU clock is a system call, so it stays outside.
  const std::clock_t cpu_start = std::clock();
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = work();
  seconds_ +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
          .count();
  cpu_seconds_ +=
      static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  return status;
}

absl::Status Compete(
    absl::FunctionRef<absl::StatusOr<uint64_t>(Stopwatch&)> run) {
  for (std::string line; std::getline(std::cin, line);) {
    Stopwatch stopwatch;
    ASSIGN_OR_RETURN(const uint64_t digest, run(stopwatch));
    std::cout << stopwatch.seconds() << ' ' << digest << ' '
              << stopwatch.cpu_seconds() << '\n'
              << std::flush;
  }
  return absl::OkStatus();
}

absl::Span<char> ReadyMemory(size_t size) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) std::abort();
  madvise(pages, size, MADV_HUGEPAGE);
  return {static_cast<char*>(pages), size};
}

uint64_t TensorDigest(absl::string_view name, absl::Span<const char> bytes) {
  const auto extend = [](uint32_t crc, absl::Span<const char> more) {
    return crc32_gzip_refl(
        crc, reinterpret_cast<const unsigned char*>(more.data()), more.size());
  };
  return extend(extend(0, name), bytes);
}

std::vector<Extent> ReadLayout(const std::string& workload) {
  std::vector<Extent> layout;
  std::ifstream lines(workload + ".layout");
  for (Extent e; lines >> e.name >> e.offset >> e.rows >> e.columns;) {
    layout.push_back(e);
  }
  return layout;
}

std::shared_ptr<grpc::Channel> PlainChannel(const std::string& address) {
  grpc::ChannelArguments settings;
  settings.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(),
                                   settings);
}

}  // namespace loadstone::bench
