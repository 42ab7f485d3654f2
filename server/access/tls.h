#ifndef LOADSTONE_SERVER_ACCESS_TLS_H_
#define LOADSTONE_SERVER_ACCESS_TLS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "grpcpp/security/server_credentials.h"

namespace loadstone {

// Paths of PEM files.
struct TlsFiles {
  // Empty: plaintext.
  std::string certificate;
  std::string key;
  // If set, a client needs a certificate that one of these signed.
  std::string client_authorities;
};

// Credentials that follow the files as they are replaced.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeServerCredentials(
    const TlsFiles& files);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_ACCESS_TLS_H_
