#ifndef LOADSTONE_SERVER_GRPC_CREDENTIALS_H_
#define LOADSTONE_SERVER_GRPC_CREDENTIALS_H_

#include <memory>

#include "grpcpp/security/server_credentials.h"
#include "server/access/tls.h"

namespace loadstone {

// Credentials for one port that give each new connection what `keys` holds at
// that moment. `keys` must be loaded, and outlive the server. Null: plaintext.
std::shared_ptr<grpc::ServerCredentials> MakeServerCredentials(
    const TlsKeys* keys);

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_GRPC_CREDENTIALS_H_
