#ifndef LOADSTONE_SERVER_SHARE_SHARE_SOCKET_H_
#define LOADSTONE_SERVER_SHARE_SHARE_SOCKET_H_

#include <atomic>
#include <deque>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/io/descriptor.h"
#include "core/loader/model_loader.h"
#include "server/share/shared_files.h"

namespace loadstone {

// The Unix socket on which a ticket is exchanged for a view's shared memory,
// since gRPC cannot pass descriptors. Anybody may connect: the ticket, which
// only an authorised call gives, is the credential. Thread-safe.
class ShareSocket {
 public:
  // Replaces a socket that no server listens on.
  static absl::StatusOr<std::unique_ptr<ShareSocket>> Listen(
      const std::string& path, uint64_t budget_bytes, MemoryBudget& memory,
      const Limits& limits);
  // Stops the handovers that are under way, and removes the socket.
  ~ShareSocket();

  // Absolute.
  const std::string& path() const { return path_; }
  SharedFiles& files() { return files_; }

  std::string IssueTicket(Loaded<ResolvedView> view);

 private:
  struct Ticket {
    std::string text;
    absl::Time expiry;
    Loaded<ResolvedView> view;
  };

  ShareSocket(std::string path, Descriptor listener, uint64_t budget_bytes,
              MemoryBudget& memory, const Limits& limits);

  void AcceptUntilStopped();
  absl::Status HandOver(const Descriptor& connection);
  absl::StatusOr<Loaded<ResolvedView>> Redeem(absl::string_view text);
  void DropExpiredTickets();

  const std::string path_;
  const Descriptor listener_;
  const Limits limits_;
  SharedFiles files_;
  absl::Mutex mutex_;
  std::deque<Ticket> tickets_;  // Oldest first.
  std::atomic<bool> stopping_ = false;
  std::thread acceptor_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_SHARE_SHARE_SOCKET_H_
