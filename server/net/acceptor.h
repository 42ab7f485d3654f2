#ifndef LOADSTONE_SERVER_NET_ACCEPTOR_H_
#define LOADSTONE_SERVER_NET_ACCEPTOR_H_

#include <atomic>
#include <functional>
#include <string>
#include <thread>

#include "server/net/listening_socket.h"

namespace loadstone {

// Accepts connections on a thread of its own until it is destroyed. While the
// process has no descriptor left, callers wait in the sockets' queues.
class Acceptor {
 public:
  // Takes ownership of a non-blocking `connection`.
  using Handler = std::function<void(int listener, int connection)>;

  // `free_descriptors` is called whenever accepting fails for want of one.
  Acceptor(ListeningSockets listening, Handler handle,
           std::function<void()> free_descriptors);
  ~Acceptor();

  const std::string& address() const { return listening_.address; }
  // False while a caller has been kept waiting for over a second.
  bool accepting() const { return accepting_; }

 private:
  void Run();

  const ListeningSockets listening_;
  const Handler handle_;
  const std::function<void()> free_descriptors_;
  std::atomic<bool> accepting_ = true;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_NET_ACCEPTOR_H_
