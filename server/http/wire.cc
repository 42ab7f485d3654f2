#include "server/http/wire.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "boost/beast/http/parser.hpp"
#include "boost/beast/http/status.hpp"
#include "boost/beast/http/string_body.hpp"
#include "core/base/status.h"

namespace loadstone::http {

namespace beast = boost::beast::http;

struct RequestParser::Parser : beast::request_parser<beast::string_body> {
  Parser() {
    header_limit(kMaxHeadBytes);
    body_limit(kMaxBodyBytes);
  }
};

RequestParser::RequestParser() : parser_(std::make_unique<Parser>()) {}
RequestParser::~RequestParser() = default;

void RequestParser::Append(absl::string_view bytes) {
  absl::StrAppend(&unparsed_, bytes);
}

bool RequestParser::has_partial_request() const {
  return !unparsed_.empty() || parser_->got_some();
}

absl::StatusOr<std::optional<Request>> RequestParser::Next() {
  while (!parser_->is_done()) {
    if (unparsed_.empty()) return std::nullopt;
    boost::system::error_code error;
    unparsed_.erase(0, parser_->put(boost::asio::buffer(unparsed_), error));
    if (error == beast::error::need_more) return std::nullopt;
    if (error == beast::error::header_limit ||
        error == beast::error::body_limit) {
      return Error(reason::kLimitExceeded, "a request may have ", kMaxHeadBytes,
                   " bytes of headers and ", kMaxBodyBytes,
                   " of body; send less");
    }
    if (error) {
      return Error(reason::kInvalidRequest,
                   "the request is not valid HTTP/1.1 (", error.message(),
                   "); check the port, and whether the server uses TLS");
    }
    // Beast takes some spellings of it that a proxy would read otherwise.
    if (parser_->get().count(beast::field::transfer_encoding) > 0) {
      return Error(reason::kInvalidRequest,
                   "Transfer-Encoding is not accepted; send a Content-Length");
    }
  }
  auto message = std::exchange(parser_, std::make_unique<Parser>())->release();
  Request request = {
      .method = std::string(message.method_string()),
      .target = std::string(message.target()),
      .body = std::move(message.body()),
      .keep_alive = message.version() == 11 && message.keep_alive()};
  for (const auto& field : message) {
    std::string& value =
        request
            .headers[absl::AsciiStrToLower(std::string(field.name_string()))];
    absl::StrAppend(&value, value.empty() ? "" : ", ",
                    std::string(field.value()));
  }
  return request;
}

std::string SerializeHead(const Response& response, bool keep_alive) {
  std::string head = absl::StrCat(
      "HTTP/1.1 ", response.status, " ",
      std::string(
          beast::obsolete_reason(beast::int_to_status(response.status))),
      "\r\nDate: ",
      absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::Now(),
                       absl::UTCTimeZone()),
      "\r\nX-Content-Type-Options: nosniff\r\n",
      keep_alive ? "" : "Connection: close\r\n");
  // A 304's length would have to be that of the body that it leaves out.
  if (response.status != 304)
    absl::StrAppend(&head, "Content-Length: ", response.content_length(),
                    "\r\n");
  for (const auto& [name, value] : response.headers) {
    absl::StrAppend(&head, name, ": ");
    for (const unsigned char byte : value) {
      if (absl::ascii_isprint(byte)) {
        head += static_cast<char>(byte);
      } else {
        absl::StrAppendFormat(&head, "\\x%02x", byte);
      }
    }
    head += "\r\n";
  }
  return head + "\r\n";
}

}  // namespace loadstone::http
