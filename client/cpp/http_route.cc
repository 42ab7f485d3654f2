#include "client/cpp/http_route.h"

#include <openssl/ssl.h>

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/cpp/credentials.h"
#include "client/cpp/errors.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "loadstone/v1/model_service.pb.h"

namespace loadstone::client {
namespace {

constexpr size_t kMaxHttpRequestBytes = 64 << 10;
constexpr uint64_t kCheckedBlockBytes = 256 << 10;
// Progress is noted, and the deadline checked, after each block.
constexpr uint64_t kUncheckedBlockBytes = 4 << 20;
constexpr absl::Duration kGreetingPatience = absl::Seconds(1);
constexpr absl::Duration kSilencePatience = absl::Seconds(20);
// How long the port's number, or its failure, is remembered.
constexpr absl::Duration kPortMemory = absl::Minutes(1);
// A new connection is slow until TCP has widened its windows, so connections
// are used again. But only new ones find other replicas behind a name.
constexpr absl::Duration kConnectionLifetime = absl::Seconds(10);

// Of HOST:PORT, [IP]:PORT or dns:///HOST:PORT.
std::string HostOf(absl::string_view address) {
  absl::string_view host = address.substr(0, address.rfind(':'));
  host = absl::StripPrefix(host.substr(host.rfind('/') + 1), "dns:");
  return std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
}

std::string PortProblem(int port, const absl::Status& failure) {
  return absl::StrCat("port ", port, " failed: ", failure.message());
}

// Null if OpenSSL cannot read the files.
std::shared_ptr<SSL_CTX> MakeTlsContext(const ClientOptions& options) {
  std::shared_ptr<SSL_CTX> tls(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (tls == nullptr) return nullptr;
  const bool trusts = 1 == (options.tls_ca_file.empty()
                                ? SSL_CTX_set_default_verify_paths(tls.get())
                                : SSL_CTX_load_verify_file(
                                      tls.get(), options.tls_ca_file.c_str()));
  const bool identifies =
      options.tls_cert_file.empty() ||
      (SSL_CTX_use_certificate_chain_file(tls.get(),
                                          options.tls_cert_file.c_str()) == 1 &&
       SSL_CTX_use_PrivateKey_file(tls.get(), options.tls_key_file.c_str(),
                                   SSL_FILETYPE_PEM) == 1);
  // One system call for several records, in place of two for each.
  SSL_CTX_set_read_ahead(tls.get(), 1);
  SSL_CTX_set_default_read_buffer_len(tls.get(), 256 << 10);
  return trusts && identifies ? tls : nullptr;
}

uint64_t BodySize(const v1::TensorBytesRequest& request) {
  uint64_t size = 0;
  for (const auto& range : request.ranges()) size += range.length();
  const uint64_t blocks = (size + kCheckedBlockBytes - 1) / kCheckedBlockBytes;
  return size + (request.checksums() ? blocks * sizeof(uint32_t) : 0);
}

// Our server writes its head in one way, so this looks for that very text. Any
// other answer only sends the read over gRPC.
std::string ProblemWithHead(absl::string_view head,
                            const v1::TensorBytesRequest& request) {
  if (!absl::StartsWith(head, "HTTP/1.1 200 ")) {
    return "the HTTP port answered " + Quote(head.substr(0, head.find('\r')));
  }
  const auto has = [head](absl::string_view name, const absl::AlphaNum& value) {
    return absl::StrContains(head,
                             absl::StrCat("\r\n", name, ": ", value, "\r\n"));
  };
  return has("Content-Length", BodySize(request)) &&
                 has("X-Loadstone-Fingerprint", request.fingerprint())
             ? ""
             : "the HTTP port answered with other data";
}

// Reads one block into the front of `pending`, and returns its size.
absl::StatusOr<uint64_t> ReceiveBlock(HttpConnection& connection,
                                      absl::Span<const Range> pending,
                                      bool checksums) {
  const uint64_t most = checksums ? kCheckedBlockBytes : kUncheckedBlockBytes;
  uint64_t size = 0;
  uint32_t crc = 0;
  for (const Range& range : pending) {
    if (size == most) break;
    const absl::Span<char> part = range.buffer.subspan(0, most - size);
    RETURN_IF_ERROR(connection.Read(part));
    if (checksums) crc = Crc32c({part.data(), part.size()}, crc);
    size += part.size();
  }
  if (!checksums) return size;
  uint32_t sent = 0;
  RETURN_IF_ERROR(
      connection.Read({reinterpret_cast<char*>(&sent), sizeof(sent)}));
  if (sent == crc) return size;
  return BadAnswer(absl::StrCat("a block that starts in ",
                                Quote(pending[0].name), " fails its checksum"));
}

}  // namespace

HttpRoute::HttpRoute(std::string address, const ClientOptions& options)
    : address_(std::move(address)),
      options_(options),
      turn_(std::random_device()()) {}

absl::StatusOr<std::string> HttpRoute::Fetch(
    Attempt& attempt, const v1::TensorBytesRequest& request,
    absl::Span<Range>& pending, absl::FunctionRef<void(uint64_t)> arrived) {
  ASSIGN_OR_RETURN(const Port port, KnownPort(attempt));
  if (port.number == 0) return port.problem;
  if (request.ByteSizeLong() > kMaxHttpRequestBytes)
    return "the view or the list of tensors is too long for an HTTP request";

  absl::StatusOr<std::string> problem = [&]() -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(Answer answer,
                     Post(port.number, attempt, request.SerializeAsString()));
    std::string refusal = ProblemWithHead(answer.head, request);
    if (!refusal.empty()) return refusal;
    answer.connection->ExpectBody(BodySize(request));
    while (!pending.empty()) {
      RETURN_IF_ERROR(CheckAlive(attempt.options));
      ASSIGN_OR_RETURN(
          const uint64_t size,
          ReceiveBlock(*answer.connection, pending, request.checksums()));
      Advance(pending, size);
      attempt.answered = attempt.progressed = true;
      arrived(size);
    }
    const std::scoped_lock lock(idle_mutex_);
    idle_.push_back(std::move(answer.connection));
    return std::string();
  }();
  if (problem.ok() || absl::IsDataLoss(problem.status())) return problem;
  RETURN_IF_ERROR(CheckAlive(attempt.options));
  const Port failed = {.problem = PortProblem(port.number, problem.status())};
  // A connection that has ended tells of itself alone, and cost no wait.
  if (!absl::IsCancelled(problem.status())) {
    const std::scoped_lock lock(mutex_);
    port_ = failed;
    port_expiry_ = absl::Now() + kPortMemory;
  }
  return failed.problem;
}

absl::StatusOr<HttpRoute::Answer> HttpRoute::Post(int port,
                                                  const Attempt& attempt,
                                                  const std::string& body) {
  while (true) {
    std::unique_ptr<HttpConnection> connection = TakeIdle();
    const bool is_new = connection == nullptr;
    if (is_new) {
      ASSIGN_OR_RETURN(connection, Connect(port, attempt.options));
    }
    absl::StatusOr<std::string> head = connection->Ask(
        "POST", attempt.token, body, kSilencePatience, attempt.options);
    if (head.ok()) return Answer{std::move(connection), *std::move(head)};
    // The server may close an idle connection at any time.
    if (is_new || !absl::IsCancelled(head.status())) return head.status();
    RETURN_IF_ERROR(CheckAlive(attempt.options));
  }
}

std::unique_ptr<HttpConnection> HttpRoute::TakeIdle() {
  const std::scoped_lock lock(idle_mutex_);
  std::erase_if(idle_, [](const auto& connection) {
    return !connection->IsOursAndYoungerThan(kConnectionLifetime);
  });
  if (idle_.empty()) return nullptr;
  std::unique_ptr<HttpConnection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

absl::StatusOr<HttpRoute::Port> HttpRoute::KnownPort(Attempt& attempt) {
  const std::scoped_lock lock(mutex_);
  if (absl::Now() >= port_expiry_) {
    ASSIGN_OR_RETURN(port_, FindPort(attempt));
    port_expiry_ = absl::Now() + kPortMemory;
  }
  return port_;
}

absl::StatusOr<HttpRoute::Port> HttpRoute::FindPort(Attempt& attempt) {
  if (options_.http_port == 0)
    return Port{.problem = "the client is set to use gRPC alone"};
  if (address_.starts_with("unix:"))
    return Port{.problem = "the server's address is a Unix socket"};
  int port = options_.http_port.value_or(0);
  if (port == 0) {
    v1::GetPortsResponse ports;
    const absl::Status asked =
        CallUnary(attempt, "GetPorts", v1::GetPortsRequest(), ports);
    if (absl::IsUnimplemented(asked))
      return Port{.problem = "the server is of an older release"};
    RETURN_IF_ERROR(asked);
    if (ports.http_port() == 0)
      return Port{.problem = "the server was started without --http-listen"};
    if (!address_.ends_with(absl::StrCat(":", ports.grpc_port()))) {
      return Port{.problem =
                      "a proxy or a port mapping hides the server's ports; set "
                      "http_port"};
    }
    port = static_cast<int>(ports.http_port());
  }
  const absl::Status greeted = Greet(port, attempt.options);
  RETURN_IF_ERROR(CheckAlive(attempt.options));
  return greeted.ok() ? Port{port}
                      : Port{.problem = PortProblem(port, greeted)};
}

// Asks without the token, since another program may have this port.
absl::Status HttpRoute::Greet(int port, const CallOptions& call) {
  if (UsesTls(options_) && tls_ == nullptr) {
    tls_ = MakeTlsContext(options_);
    if (tls_ == nullptr)
      return absl::UnavailableError("OpenSSL cannot read the TLS files");
  }
  ASSIGN_OR_RETURN(const auto connection, Connect(port, call));
  ASSIGN_OR_RETURN(const std::string head,
                   connection->Ask("HEAD", "", "", kGreetingPatience, call));
  return absl::StrContains(head, "\r\nX-Loadstone-Protocol: ")
             ? absl::OkStatus()
             : absl::UnavailableError("it is another program's");
}

absl::StatusOr<std::unique_ptr<HttpConnection>> HttpRoute::Connect(
    int port, const CallOptions& call) {
  const std::string host = HostOf(address_);
  const std::string& name = options_.tls_server_name;
  return HttpConnection::Open(
      {host, port, tls_.get(), name.empty() ? host : name, turn_++}, call);
}

}  // namespace loadstone::client
