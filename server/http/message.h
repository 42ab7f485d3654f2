#ifndef LOADSTONE_SERVER_HTTP_MESSAGE_H_
#define LOADSTONE_SERVER_HTTP_MESSAGE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::http {

struct Request {
  // The header's value, or empty. `name` is in lower case.
  absl::string_view Header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? absl::string_view() : found->second;
  }

  std::string method;
  // As it was sent, with its query.
  std::string target;
  std::map<std::string, std::string> headers;
  std::string body;
  bool keep_alive = false;
};

// The bytes [begin, end) of a tensor.
struct TensorRun {
  const LazyTensor& tensor;
  uint64_t begin;
  uint64_t end;
  // For errors. Empty if the bytes are no tensor of the model's.
  absl::string_view name;
};

// A body that is made while it is sent.
struct LazyBody {
  using RunSink = absl::FunctionRef<absl::Status(const TensorRun&)>;
  // With `checksums`, this many bytes are followed by their CRC-32C.
  static constexpr uint64_t kBlockBytes = 256 << 10;

  uint64_t content_length() const {
    const uint64_t blocks = (data_bytes + kBlockBytes - 1) / kBlockBytes;
    return data_bytes + (checksums ? blocks * sizeof(uint32_t) : 0);
  }

  // Gives the sink each run in order, until that fails.
  std::function<absl::Status(RunSink)> for_each_run;
  // If set, does the same for runs that a later request is likely to want.
  std::function<absl::Status(RunSink)> for_each_guessed_run;
  // Of all runs together.
  uint64_t data_bytes = 0;
  bool checksums = false;
  // Must succeed before the last byte is sent.
  std::function<absl::Status()> check_before_end = absl::OkStatus;
};

struct Response {
  void AddHeader(std::string name, std::string value) {
    headers.emplace_back(std::move(name), std::move(value));
  }
  uint64_t content_length() const {
    return text.size() + lazy.content_length();
  }

  int status = 200;
  std::vector<std::pair<std::string, std::string>> headers;
  // At most one of these has any bytes.
  std::string text;
  LazyBody lazy;
  // What the log and the metrics record.
  absl::Status outcome;
};

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_MESSAGE_H_
