#include "server/http/connection.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/http/exchange.h"
#include "server/telemetry/log.h"

namespace loadstone::http {
namespace {

// For a whole request to arrive once it has begun, a TLS handshake included.
constexpr absl::Duration kRequestTime = absl::Seconds(10);
constexpr size_t kReadBytes = 4096;

absl::Status CheckDeadline(absl::Time deadline) {
  return absl::Now() < deadline
             ? absl::OkStatus()
             : Error(reason::kClientStalled, "the client sent too slowly");
}

}  // namespace

Connection::Connection(RequestGate& gate, const Backend& backend,
                       Descriptor socket, SSL_CTX* tls, std::string peer)
    : gate_(gate),
      backend_(backend),
      peer_(std::move(peer)),
      stream_(std::move(socket), tls),
      idle_since_(absl::Now()),
      thread_([this] {
        try {
          Run();
        } catch (const std::exception& error) {
          LogLine(LogLevel::kError, "connection_failed")
              .Add("error", error.what());
        }
        stream_.Shutdown();
        finished_ = true;
      }) {}

Connection::~Connection() {
  Abort();
  thread_.join();
}

absl::Time Connection::unused_since() const {
  constexpr absl::Duration kLongStall = absl::Seconds(2);
  const absl::MutexLock lock(&mutex_);
  if (closing_) return absl::InfiniteFuture();
  if (request_ == nullptr) return idle_since_;
  const absl::Duration overdue = request_->WithoutProgressFor() - kLongStall;
  return overdue > absl::ZeroDuration() ? absl::Now() - overdue
                                        : absl::InfiniteFuture();
}

void Connection::CloseWhenIdle() {
  const absl::MutexLock lock(&mutex_);
  closing_ = true;
  if (request_ == nullptr) stream_.Shutdown();
}

void Connection::Abort() {
  const absl::MutexLock lock(&mutex_);
  closing_ = true;
  if (request_ != nullptr) request_->Cancel();
  stream_.Shutdown();
}

bool Connection::SetRequest(RequestScope* request) {
  const absl::MutexLock lock(&mutex_);
  request_ = request;
  idle_since_ = absl::Now();
  return !closing_;
}

void Connection::Run() {
  for (bool first = true, more = true; more; first = false) {
    const absl::StatusOr<Request> request = ReadRequest(first);
    if (absl::IsCancelled(request.status()) ||
        absl::IsUnavailable(request.status()))
      return;
    if (!request.ok()) {
      const Request none;
      Exchange(gate_, backend_, stream_, none, peer_).Refuse(request.status());
      break;
    }
    Exchange exchange(gate_, backend_, stream_, *request, peer_);
    const absl::Cleanup end = [&] { more &= SetRequest(nullptr); };
    more = SetRequest(&exchange.scope()) && exchange.Serve();
  }
  Linger();
}

absl::StatusOr<Request> Connection::ReadRequest(bool first) {
  const absl::Duration stall_timeout = gate_.options().stall_timeout;
  absl::Time deadline = absl::Now() + stall_timeout;
  while (true) {
    ASSIGN_OR_RETURN(std::optional<Request> request, parser_.Next());
    if (request.has_value()) return *std::move(request);
    if (first || parser_.has_partial_request())
      deadline = std::min(deadline, absl::Now() + kRequestTime);
    char buffer[kReadBytes];
    ASSIGN_OR_RETURN(const size_t count, stream_.ReadSome(buffer, [deadline] {
      return CheckDeadline(deadline);
    }));
    parser_.Append({buffer, count});
  }
}

// Closing with bytes unread resets the connection, and the client may then lose
// the response. So its bytes are discarded for a moment first.
void Connection::Linger() {
  stream_.FinishWriting();
  const auto check = [deadline = absl::Now() + absl::Milliseconds(200)] {
    return CheckDeadline(deadline);
  };
  char buffer[kReadBytes];
  while (check().ok() && stream_.ReadSome(buffer, check).ok()) {
  }
}

}  // namespace loadstone::http
