#ifndef LOADSTONE_TESTS_BENCH_CONTENDER_H_
#define LOADSTONE_TESTS_BENCH_CONTENDER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "grpcpp/channel.h"

// The C++ contenders; contender.py describes how they talk to the benchmark.
namespace loadstone::bench {

using Arguments = absl::Span<const std::string>;

// Each takes the arguments that main.cc lists.
absl::Status Stream(Arguments arguments);
absl::Status LoadShared(Arguments arguments);
absl::Status List(Arguments arguments);
absl::Status Upload(Arguments arguments);
absl::Status Transpose(Arguments arguments);
absl::Status FillView(Arguments arguments);
absl::Status ServePlain(Arguments arguments);
absl::Status StreamPlain(Arguments arguments);
absl::Status ServeBare(Arguments arguments);
absl::Status StreamBare(Arguments arguments);
absl::Status Crowd(Arguments arguments);

// Memory that starts at a page and asks for huge ones, as NumPy's peers get it.
// It lasts as long as the process.
absl::Span<char> ReadyMemory(size_t size);

// Adds up the time of some parts of a run.
class Stopwatch {
 public:
  absl::Status Time(absl::FunctionRef<absl::Status()> work);

  double seconds() const { return seconds_; }
  double cpu_seconds() const { return cpu_seconds_; }

 private:
  double seconds_ = 0;
  double cpu_seconds_ = 0;
};

// Calls `run`, which returns a digest, for each line of input.
absl::Status Compete(
    absl::FunctionRef<absl::StatusOr<uint64_t>(Stopwatch&)> run);

// A model's digest is the sum of its tensors'.
uint64_t TensorDigest(absl::string_view name, absl::Span<const char> bytes);

// A line of a workload's .layout file: where an F32 tensor lies in its
// safetensors file. A vector has one row.
struct Extent {
  std::string name;
  uint64_t offset = 0;
  int64_t rows = 0;
  int64_t columns = 0;

  uint64_t size() const { return rows * columns * sizeof(float); }
};
std::vector<Extent> ReadLayout(const std::string& workload);

// A channel with a connection of its own and gRPC's default settings.
std::shared_ptr<grpc::Channel> PlainChannel(const std::string& address);

}  // namespace loadstone::bench

#endif  // LOADSTONE_TESTS_BENCH_CONTENDER_H_
