#include "client/cpp/shared_route.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "client/cpp/errors.h"
#include "client/cpp/mapping.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/descriptor.h"

namespace loadstone::client {
namespace {

constexpr size_t kMaxTicketBytes = 64;
constexpr size_t kMaxRefusalBytes = 8192;
constexpr int kPollMilliseconds = 100;

absl::StatusOr<Descriptor> PresentTicket(
    const v1::ShareTensorsResponse& offer) {
  const std::string& ticket = offer.ticket();
  sockaddr_un address{.sun_family = AF_UNIX};
  // The server chooses both the socket and the bytes sent to it. Allowing only
  // a short word keeps it from sending commands to another local service.
  if (ticket.size() > kMaxTicketBytes ||
      !absl::c_all_of(ticket, absl::ascii_isalnum) ||
      offer.socket_path().size() >= sizeof address.sun_path) {
    return BadAnswer("its ticket or socket path is not valid");
  }
  absl::c_copy(offer.socket_path(), address.sun_path);
  Descriptor peer(
      socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!peer.valid() ||
      connect(peer.get(), reinterpret_cast<const sockaddr*>(&address),
              sizeof address) != 0 ||
      send(peer.get(), ticket.data(), ticket.size(), MSG_NOSIGNAL) < 0) {
    const std::string cause = std::generic_category().message(errno);
    return Error(reason::kSharingUnavailable, "the server's socket ",
                 Quote(offer.socket_path()), " is out of reach (", cause,
                 "); run on its host, with the socket at that path");
  }
  return peer;
}

absl::StatusOr<Descriptor> ReceiveFile(const Descriptor& peer,
                                       const CallOptions& call) {
  pollfd waiting{.fd = peer.get(), .events = POLLIN};
  while (poll(&waiting, 1, kPollMilliseconds) <= 0) {
    RETURN_IF_ERROR(CheckAlive(call));
  }
  // The server sends a refusal in one piece.
  std::string refusal(kMaxRefusalBytes, '\0');
  iovec data{refusal.data(), refusal.size()};
  // Room for exactly one descriptor; the kernel closes any others.
  alignas(cmsghdr) char control[CMSG_LEN(sizeof(int))];
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control,
                 .msg_controllen = sizeof control};
  const ssize_t size = recvmsg(peer.get(), &message, MSG_CMSG_CLOEXEC);
  const cmsghdr* header = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) {
    refusal.resize(std::max<ssize_t>(size, 0));
    RETURN_IF_ERROR(FromRpcStatus(refusal));
    return Error(reason::kSharingUnavailable,
                 "the server did not honour its ticket; stream the tensors");
  }
  int fd = -1;
  std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
  return Descriptor(fd);
}

// Whether the file has at least `size` bytes and can neither change nor shrink.
// Touching a mapping of a file that has shrunk raises SIGBUS.
bool IsSealedAt(const Descriptor& file, uint64_t size) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat facts{};
  return seals >= 0 && (seals & F_SEAL_SHRINK) != 0 &&
         (seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) != 0 &&
         fstat(file.get(), &facts) == 0 && facts.st_size >= size;
}

absl::StatusOr<LoadedModel> MapTensors(const Descriptor& file,
                                       const v1::ShareTensorsResponse& offer,
                                       const Manifest& manifest) {
  const uint64_t data_bytes = offer.index_offset();
  if (!IsSealedAt(file, offer.size_bytes()) ||
      data_bytes > offer.size_bytes() ||
      offer.size_bytes() - data_bytes > INT_MAX) {
    return BadAnswer("the shared file is not sealed or has the wrong size");
  }
  ASSIGN_OR_RETURN(std::shared_ptr<char> memory,
                   MapPrivately(file.get(), offer.size_bytes()));
  v1::SharedTensorIndex index;
  if (!index.ParseFromArray(memory.get() + data_bytes,
                            offer.size_bytes() - data_bytes) ||
      index.tensors_size() != manifest.tensors().size()) {
    return BadAnswer("the shared file's index does not match the manifest");
  }
  LoadedModel model{.memory = memory, .route = Route::kSharedMemory};
  model.tensors.reserve(index.tensors_size());
  for (v1::SharedTensorIndex::Entry& entry : *index.mutable_tensors()) {
    const v1::TensorInfo& wanted = manifest.tensors()[model.tensors.size()];
    const uint64_t size = entry.info().size_bytes();
    if (entry.info().name() != wanted.name() || size != wanted.size_bytes() ||
        entry.offset() > data_bytes || size > data_bytes - entry.offset()) {
      return BadAnswer(absl::StrCat("tensor ", Quote(wanted.name()),
                                    " is out of place in the shared file"));
    }
    model.tensors.push_back({std::move(*entry.mutable_info()),
                             {memory.get() + entry.offset(), size}});
  }
  return model;
}

}  // namespace

absl::StatusOr<LoadedModel> LoadShared(Cluster& cluster,
                                       const Manifest& manifest,
                                       const CallOptions& call) {
  v1::ShareTensorsRequest request;
  Pin(request, manifest.contents());
  *request.mutable_view() = manifest.view();
  LoadedModel model;
  RETURN_IF_ERROR(cluster.TryEach(call, [&](Attempt& attempt) -> absl::Status {
    v1::ShareTensorsResponse offer;
    RETURN_IF_ERROR(CallUnary(attempt, "ShareTensors", request, offer));
    ASSIGN_OR_RETURN(const Descriptor peer, PresentTicket(offer));
    ASSIGN_OR_RETURN(const Descriptor file, ReceiveFile(peer, call));
    ASSIGN_OR_RETURN(model, MapTensors(file, offer, manifest));
    return absl::OkStatus();
  }));
  return model;
}

}  // namespace loadstone::client
