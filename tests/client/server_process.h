#ifndef LOADSTONE_TESTS_CLIENT_SERVER_PROCESS_H_
#define LOADSTONE_TESTS_CLIENT_SERVER_PROCESS_H_

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace loadstone {

// The built server on a Unix socket of its own, serving `root`.
class ServerProcess {
 public:
  explicit ServerProcess(const std::filesystem::path& root,
                         std::vector<std::string> flags = {});
  ~ServerProcess() { Kill(); }

  std::string address() const;
  // Returns once it serves.
  void Start();
  void Kill();

 private:
  TemporaryFolder scratch_;
  std::vector<std::string> command_;
  pid_t pid_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_TESTS_CLIENT_SERVER_PROCESS_H_
