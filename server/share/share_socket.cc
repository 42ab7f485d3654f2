#include "server/share/share_socket.h"

#include <openssl/crypto.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <exception>
#include <filesystem>
#include <future>
#include <list>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "server/request/error_details.h"
#include "server/telemetry/log.h"

namespace loadstone {
namespace {

constexpr int kTicketBytes = 32;
constexpr absl::Duration kTicketLifetime = absl::Seconds(30);
// A ticket keeps its view in memory, so past this many the oldest is dropped.
// Its caller then falls back to the stream, as do callers past the limit on
// handovers that run at once.
constexpr size_t kMaxTickets = 256;
constexpr size_t kMaxHandovers = 256;

absl::Status SendDescriptor(const Descriptor& connection,
                            const Descriptor& file) {
  char byte = 0;
  iovec payload = {&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message = {.msg_iov = &payload,
                    .msg_iovlen = 1,
                    .msg_control = control,
                    .msg_controllen = sizeof(control)};
  cmsghdr& rights = *CMSG_FIRSTHDR(&message);
  rights.cmsg_len = CMSG_LEN(sizeof(int));
  rights.cmsg_level = SOL_SOCKET;
  rights.cmsg_type = SCM_RIGHTS;
  const int fd = file.get();
  std::memcpy(CMSG_DATA(&rights), &fd, sizeof(fd));
  if (sendmsg(connection.get(), &message, MSG_NOSIGNAL) == 1)
    return absl::OkStatus();
  return SystemError(errno, "hand over shared memory");
}

}  // namespace

absl::StatusOr<std::unique_ptr<ShareSocket>> ShareSocket::Listen(
    const std::string& path, uint64_t budget_bytes, MemoryBudget& memory,
    const Limits& limits) {
  const std::string absolute = std::filesystem::absolute(path);
  const auto unusable = [&](absl::string_view cause) {
    return Error(reason::kInvalidConfiguration,
                 "cannot listen on --share-socket ", Quote(absolute), ": ",
                 cause);
  };
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (absolute.size() >= sizeof(address.sun_path))
    return unusable("the path is too long for a socket");
  absolute.copy(address.sun_path, absolute.size());
  const auto* const generic = reinterpret_cast<const sockaddr*>(&address);

  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(probe.get(), generic, sizeof(address)) == 0)
    return unusable("another server listens there");
  if (std::error_code ignored; std::filesystem::is_socket(absolute, ignored))
    unlink(absolute.c_str());

  Descriptor listener(
      socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(listener.get(), generic, sizeof(address)) != 0 ||
      chmod(absolute.c_str(), 0666) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return unusable(std::generic_category().message(errno));
  }
  return std::unique_ptr<ShareSocket>(new ShareSocket(
      absolute, std::move(listener), budget_bytes, memory, limits));
}

ShareSocket::ShareSocket(std::string path, Descriptor listener,
                         uint64_t budget_bytes, MemoryBudget& memory,
                         const Limits& limits)
    : path_(std::move(path)),
      listener_(std::move(listener)),
      limits_(limits),
      files_(budget_bytes, memory),
      acceptor_([this] { AcceptUntilStopped(); }) {}

ShareSocket::~ShareSocket() {
  stopping_ = true;
  acceptor_.join();
  unlink(path_.c_str());
}

std::string ShareSocket::IssueTicket(Loaded<ResolvedView> view) {
  const absl::MutexLock lock(&mutex_);
  if (tickets_.size() == kMaxTickets) tickets_.pop_front();
  tickets_.push_back({RandomHex(kTicketBytes / 2),
                      absl::Now() + kTicketLifetime, std::move(view)});
  return tickets_.back().text;
}

void ShareSocket::DropExpiredTickets() {
  const absl::MutexLock lock(&mutex_);
  while (!tickets_.empty() && tickets_.front().expiry < absl::Now())
    tickets_.pop_front();
}

absl::StatusOr<Loaded<ResolvedView>> ShareSocket::Redeem(
    absl::string_view text) {
  const absl::MutexLock lock(&mutex_);
  for (auto ticket = tickets_.begin(); ticket != tickets_.end(); ++ticket) {
    if (CRYPTO_memcmp(ticket->text.data(), text.data(), kTicketBytes) != 0)
      continue;
    Loaded<ResolvedView> view = std::move(ticket->view);
    tickets_.erase(ticket);
    return view;
  }
  return Error(reason::kBadCredentials,
               "the ticket is unknown, used or expired");
}

void ShareSocket::AcceptUntilStopped() {
  std::list<std::future<void>> handovers;
  while (!stopping_) {
    pollfd incoming = {.fd = listener_.get(), .events = POLLIN};
    const bool called = poll(&incoming, 1, /*timeout=*/200) > 0;
    DropExpiredTickets();
    handovers.remove_if([](const std::future<void>& handover) {
      return handover.wait_for(std::chrono::seconds(0)) ==
             std::future_status::ready;
    });
    if (!called) continue;
    Descriptor accepted(
        accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!accepted.valid())
      absl::SleepFor(kPollInterval);  // Out of descriptors.
    if (!accepted.valid() || handovers.size() == kMaxHandovers) continue;
    try {
      handovers.push_back(std::async(
          std::launch::async,
          [this](Descriptor connection) {
            if (const absl::Status status = HandOver(connection);
                !status.ok()) {
              LogLine(LogLevel::kWarning, "share_failed")
                  .Add("reason", ReasonOf(status))
                  .Add("error", status.message());
            }
          },
          std::move(accepted)));
    } catch (const std::exception& error) {
      LogLine(LogLevel::kWarning, "share_failed").Add("error", error.what());
    }
  }
}

absl::Status ShareSocket::HandOver(const Descriptor& connection) {
  const timeval patience = {.tv_sec = 2};
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &patience,
             sizeof(patience));
  std::string ticket(kTicketBytes, '\0');
  if (recv(connection.get(), ticket.data(), kTicketBytes, MSG_WAITALL) !=
      kTicketBytes) {
    return Error(reason::kBadCredentials, "the caller sent no whole ticket");
  }
  ASSIGN_OR_RETURN(const Loaded<ResolvedView> view, Redeem(ticket));
  const Context context(limits_, [&] {
    pollfd hangup = {.fd = connection.get()};
    if (!stopping_ && poll(&hangup, 1, /*timeout=*/0) <= 0)
      return absl::OkStatus();
    return Error(reason::kCallCancelled,
                 "the caller left, or the server is stopping");
  });
  const absl::StatusOr<Descriptor> file = files_.Open(view, context);
  if (file.ok()) return SendDescriptor(connection, *file);
  if (!absl::IsCancelled(file.status())) {
    const std::string why = ErrorDetails(file.status()).SerializeAsString();
    send(connection.get(), why.data(), why.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }
  return file.status();
}

}  // namespace loadstone
