#include "client/cli/options/local_use.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "core/io/descriptor.h"

namespace loadstone::cli {

bool IsLocalPath(const std::string& model) {
  return model.starts_with('/') || model.starts_with("./") ||
         model.starts_with("../") || access(model.c_str(), F_OK) == 0;
}

bool DefaultAddressRefuses() {
  const loadstone::Descriptor probe(
      socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval timeout = {.tv_sec = 1};
  setsockopt(probe.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  const sockaddr_in address = {.sin_family = AF_INET,
                               .sin_port = htons(kDefaultPort),
                               .sin_addr = {htonl(INADDR_LOOPBACK)}};
  // EINPROGRESS is the timeout.
  return connect(probe.get(), reinterpret_cast<const sockaddr*>(&address),
                 sizeof address) != 0 &&
         errno != EINPROGRESS;
}

}  // namespace loadstone::cli
