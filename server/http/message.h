#ifndef LOADSTONE_SERVER_HTTP_MESSAGE_H_
#define LOADSTONE_SERVER_HTTP_MESSAGE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/tensor/output_file.h"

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

struct Response {
  void AddHeader(std::string name, std::string value) {
    headers.emplace_back(std::move(name), std::move(value));
  }
  uint64_t content_length() const {
    return file == nullptr ? text.size() : length;
  }

  int status = 200;
  std::vector<std::pair<std::string, std::string>> headers;
  // The body is `text`, or else `length` bytes of `file` from `offset` on.
  std::string text;
  std::shared_ptr<const OutputFile> file;
  uint64_t offset = 0;
  uint64_t length = 0;
  // What the log and the metrics record.
  absl::Status outcome;
};

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_MESSAGE_H_
