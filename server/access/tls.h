#ifndef LOADSTONE_SERVER_ACCESS_TLS_H_
#define LOADSTONE_SERVER_ACCESS_TLS_H_

#include <openssl/types.h>

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace loadstone {

// Paths of PEM files.
struct TlsFiles {
  // Empty: plaintext.
  std::string certificate;
  std::string key;
  // If set, a client needs a certificate that one of these signed.
  std::string client_authorities;
};

// The last contents of the TLS files that worked together, for every port.
// Thread-safe.
class TlsKeys {
 public:
  // The text of each of the TlsFiles.
  struct Pem {
    std::string certificate;
    std::string key;
    std::string client_authorities;

    bool operator==(const Pem&) const = default;
  };

  explicit TlsKeys(TlsFiles files) : files_(std::move(files)) {}

  // Reads the files again. If one is unreadable, empty or cut short, or the key
  // is not the certificate's, fails and keeps what it had.
  absl::Status Reload();

  // Both are null until Reload() has succeeded, and give the same object until
  // the files change.
  //
  // For the server's side of a connection. It requires a client certificate if
  // there are client authorities. Do not modify it.
  std::shared_ptr<SSL_CTX> context() const;
  std::shared_ptr<const Pem> pem() const;

 private:
  const TlsFiles files_;
  mutable absl::Mutex mutex_;
  std::shared_ptr<SSL_CTX> context_;
  std::shared_ptr<const Pem> pem_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_ACCESS_TLS_H_
