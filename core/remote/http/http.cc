#include "core/remote/http/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/call_once.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/remote/http/retry.h"

namespace loadstone {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kStallSeconds = 30;
// In place of kStallSeconds, for a request that is answered slowly.
constexpr absl::Duration kLongestSilence = absl::Minutes(5);
constexpr long kReceiveBufferBytes = 256 * kKiB;
constexpr size_t kMaxIdleHandles = 80;
constexpr size_t kMaxHeaders = 256;
constexpr Limit kBodyBytes = {"max-remote-answer-bytes", 64 * kMiB};

// How long the server asks us to stay away, by Retry-After (seconds or a date)
// or by the hub's `RateLimit: "api";r=0;t=55`. The hub sends that header with
// every answer; `t` is a wait only if no requests remain (`r=0`).
absl::Duration RequestedWait(const HttpResponse& response) {
  std::string wait = response.header("retry-after");
  const std::string limit = response.header("ratelimit");
  bool is_used_up = false;
  for (absl::string_view field : absl::StrSplit(limit, absl::ByAnyChar(";,"))) {
    field = absl::StripAsciiWhitespace(field);
    if (absl::ConsumePrefix(&field, "r=")) is_used_up = field == "0";
    if (response.status == 429 && is_used_up &&
        absl::ConsumePrefix(&field, "t=")) {
      wait = std::string(field);
    }
  }
  if (uint32_t seconds = 0; absl::SimpleAtoi(wait, &seconds)) {
    return absl::Seconds(seconds);
  }
  const time_t date = curl_getdate(wait.c_str(), nullptr);
  return date < 0 ? absl::ZeroDuration() : absl::FromTimeT(date) - absl::Now();
}

// One request on its way.
class Transfer {
 public:
  Transfer(CURL* curl, const HttpRequest& request)
      : curl_(curl), request_(request) {}
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    curl_easy_reset(curl_);
    curl_slist_free_all(headers_);
  }

  absl::StatusOr<HttpResponse> Run(CURLM* multi, absl::string_view service,
                                   const Context& context) {
    RETURN_IF_ERROR(SetHeaders());
    SetConnection();
    SetBody();
    ASSIGN_OR_RETURN(const CURLcode code, Perform(multi, context));
    RETURN_IF_ERROR(fault_);
    if (code == CURLE_PEER_FAILED_VERIFICATION ||
        code == CURLE_SSL_CACERT_BADFILE) {
      return Error(reason::kSourceUnavailable, "the certificate of ", service,
                   " cannot be verified; give the server its authority in "
                   "SSL_CERT_FILE or AWS_CA_BUNDLE");
    }
    if (code != CURLE_OK && !stopped_) {
      return TransientError(
          absl::StrCat("the connection to ", service,
                       " failed: ", curl_easy_strerror(code)));
    }
    const int status = response_.status;
    if (status == 408 || status == 429 || (status >= 500 && status != 501)) {
      const std::string message =
          request_.explain ? request_.explain(response_) : "";
      return TransientError(
          absl::StrCat(service, " answered HTTP ", status,
                       message.empty() ? "" : " " + Quote(message)),
          RequestedWait(response_));
    }
    const char* location = nullptr;
    curl_easy_getinfo(curl_, CURLINFO_REDIRECT_URL, &location);
    if (location != nullptr) response_.location = location;
    return std::move(response_);
  }

 private:
  absl::Status SetHeaders() {
    for (const auto& [name, value] : request_.headers) {
      if (std::any_of(value.begin(), value.end(), absl::ascii_iscntrl)) {
        return Error(reason::kInvalidConfiguration, "the value for the header ",
                     name,
                     " has a control character; check the server's tokens");
      }
      headers_ =
          curl_slist_append(headers_, absl::StrCat(name, ": ", value).c_str());
    }
    curl_easy_setopt(curl_, CURLOPT_HTTPHEADER, headers_);
    curl_easy_setopt(curl_, CURLOPT_USERAGENT, "loadstone");
    if (!request_.aws_key_id.empty()) {
      curl_easy_setopt(curl_, CURLOPT_AWS_SIGV4,
                       absl::StrCat("aws:amz:", request_.aws_scope).c_str());
      curl_easy_setopt(curl_, CURLOPT_USERNAME, request_.aws_key_id.c_str());
      curl_easy_setopt(curl_, CURLOPT_PASSWORD, request_.aws_secret.c_str());
    }
    return absl::OkStatus();
  }

  void SetConnection() {
    curl_easy_setopt(curl_, CURLOPT_URL, request_.url.c_str());
    curl_easy_setopt(curl_, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl_, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl_, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl_, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    curl_easy_setopt(curl_, CURLOPT_LOW_SPEED_LIMIT,
                     request_.answers_slowly ? 0L : 1L);
    curl_easy_setopt(curl_, CURLOPT_LOW_SPEED_TIME, kStallSeconds);
    curl_easy_setopt(curl_, CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
    curl_easy_setopt(curl_, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(curl_, CURLOPT_HEADERFUNCTION, &Call<&Transfer::OnHeader>);
    curl_easy_setopt(curl_, CURLOPT_HEADERDATA, this);
    curl_easy_setopt(curl_, CURLOPT_WRITEFUNCTION, &Call<&Transfer::OnBody>);
    curl_easy_setopt(curl_, CURLOPT_WRITEDATA, this);
    if (request_.bypass_proxy) curl_easy_setopt(curl_, CURLOPT_PROXY, "");
    if (!request_.ca_file.empty()) {
      curl_easy_setopt(curl_, CURLOPT_CAINFO, request_.ca_file.c_str());
    }
  }

  void SetBody() {
    curl_easy_setopt(curl_, CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    if (request_.method == "HEAD") {
      curl_easy_setopt(curl_, CURLOPT_NOBODY, 1L);
    } else if (request_.body_file.file != nullptr) {
      curl_easy_setopt(curl_, CURLOPT_UPLOAD, 1L);
      curl_easy_setopt(curl_, CURLOPT_INFILESIZE_LARGE,
                       static_cast<curl_off_t>(request_.body_file.size));
      curl_easy_setopt(curl_, CURLOPT_READFUNCTION, &Call<&Transfer::OnSend>);
      curl_easy_setopt(curl_, CURLOPT_READDATA, this);
    } else if (request_.method == "PUT" || request_.method == "POST") {
      curl_easy_setopt(curl_, CURLOPT_POSTFIELDSIZE_LARGE,
                       static_cast<curl_off_t>(request_.body.size()));
      curl_easy_setopt(curl_, CURLOPT_POSTFIELDS, request_.body.c_str());
    }
  }

  // Runs the transfer, checking `context` often. curl_easy_perform() would call
  // back only once a second while nothing arrives.
  absl::StatusOr<CURLcode> Perform(CURLM* multi, const Context& context) {
    CURLMcode code = curl_multi_add_handle(multi, curl_);
    const absl::Cleanup remove = [&] {
      curl_multi_remove_handle(multi, curl_);
    };
    while (code == CURLM_OK) {
      RETURN_IF_ERROR(context.Check());
      int count = 0;
      code = curl_multi_perform(multi, &count);
      if (const CURLMsg* done = curl_multi_info_read(multi, &count)) {
        return done->data.result;
      }
      if (code != CURLM_OK) break;
      if (request_.answers_slowly &&
          absl::Now() - last_heard_ > kLongestSilence) {
        return CURLE_OPERATION_TIMEDOUT;
      }
      code = curl_multi_poll(multi, nullptr, 0,
                             absl::ToInt64Milliseconds(kPollInterval), nullptr);
    }
    return Error(reason::kOverloaded,
                 "could not make a request: ", curl_multi_strerror(code),
                 "; try again later");
  }

  template <size_t (Transfer::*kMethod)(absl::Span<char>)>
  static size_t Call(char* data, size_t size, size_t count, void* self) {
    return (static_cast<Transfer*>(self)->*kMethod)({data, size * count});
  }

  size_t OnHeader(absl::Span<char> bytes) {
    const absl::string_view line(bytes.data(), bytes.size());
    if (absl::StartsWith(line, "HTTP/")) {  // Perhaps after an interim answer.
      long status = 0;
      curl_easy_getinfo(curl_, CURLINFO_RESPONSE_CODE, &status);
      response_ = {static_cast<int>(status)};
    } else if (const size_t colon = line.find(':'); colon != line.npos) {
      response_.headers[absl::AsciiStrToLower(line.substr(0, colon))] =
          std::string(absl::StripAsciiWhitespace(line.substr(colon + 1)));
    }
    return response_.headers.size() > kMaxHeaders ? 0 : bytes.size();
  }

  size_t OnBody(absl::Span<char> bytes) {
    if (request_.sink && response_.ok()) {
      const absl::StatusOr<bool> more =
          request_.sink(response_, {bytes.data(), bytes.size()});
      fault_ = more.status();
      stopped_ = !more.value_or(false);
    } else {
      const uint64_t size = response_.body.size() + bytes.size();
      fault_ = kBodyBytes.Check(size, "the size of a remote service's answer");
      if (fault_.ok() && request_.reserve) fault_ = request_.reserve(size);
      stopped_ = !fault_.ok();
      response_.body.append(bytes.data(), bytes.size());
      last_heard_ = absl::Now();
    }
    return stopped_ ? 0 : bytes.size();
  }

  size_t OnSend(absl::Span<char> room) {
    const FileSlice& slice = request_.body_file;
    const absl::StatusOr<size_t> count = slice.file->ReadAt(
        slice.offset + sent_, room.subspan(0, slice.size - sent_));
    fault_.Update(count.status());
    sent_ += count.value_or(0);
    return count.value_or(CURL_READFUNC_ABORT);
  }

  CURL* const curl_;
  const HttpRequest& request_;
  curl_slist* headers_ = nullptr;
  HttpResponse response_;
  uint64_t sent_ = 0;
  absl::Time last_heard_ = absl::Now();
  // Whether a callback ended the transfer, and why.
  bool stopped_ = false;
  absl::Status fault_;
};

std::string TakeCurlString(char* text, std::optional<int> length = {}) {
  const absl::Cleanup release = [text] { curl_free(text); };
  if (text == nullptr) return "";
  return length ? std::string(text, *length) : std::string(text);
}

std::optional<std::string> OriginOf(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(),
                                                        curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) {
    return std::nullopt;
  }
  std::string origin;
  for (const CURLUPart part :
       {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}) {
    char* text = nullptr;
    curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT);
    absl::StrAppend(&origin, absl::AsciiStrToLower(TakeCurlString(text)), " ");
  }
  return origin;
}

}  // namespace

// The open connections belong to `multi`.
struct HttpClient::Handle {
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{curl_multi_init(),
                                                      curl_multi_cleanup};
  std::unique_ptr<CURL, void (*)(CURL*)> easy{curl_easy_init(),
                                              curl_easy_cleanup};
};

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpClient::HttpClient() {
  static absl::once_flag once;
  absl::call_once(once, curl_global_init, CURL_GLOBAL_DEFAULT);
}

HttpClient::~HttpClient() = default;

absl::StatusOr<HttpResponse> HttpClient::Send(absl::string_view service,
                                              const HttpRequest& request,
                                              const Context& context) {
  std::unique_ptr<Handle> handle;
  if (const absl::MutexLock lock(&mutex_); !idle_.empty()) {
    handle = std::move(idle_.back());
    idle_.pop_back();
  }
  if (handle == nullptr) handle = std::make_unique<Handle>();
  absl::StatusOr<HttpResponse> response =
      Transfer(handle->easy.get(), request)
          .Run(handle->multi.get(), service, context);
  const absl::MutexLock lock(&mutex_);
  if (response.ok() && idle_.size() < kMaxIdleHandles) {
    idle_.push_back(std::move(handle));
  }
  return response;
}

std::string UrlEncode(absl::string_view text) {
  if (text.empty()) return "";  // libcurl takes a length of 0 for "unknown".
  return TakeCurlString(curl_easy_escape(nullptr, text.data(), text.size()));
}

std::string UrlEncodePath(absl::string_view path) {
  return absl::StrReplaceAll(UrlEncode(path), {{"%2F", "/"}});
}

std::string UrlDecode(absl::string_view text) {
  if (text.empty()) return "";
  int length = 0;
  char* decoded =
      curl_easy_unescape(nullptr, text.data(), text.size(), &length);
  return TakeCurlString(decoded, length);
}

bool SameOrigin(const std::string& a, const std::string& b) {
  const std::optional<std::string> origin = OriginOf(a);
  return origin.has_value() && origin == OriginOf(b);
}

}  // namespace loadstone
