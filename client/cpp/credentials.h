#ifndef LOADSTONE_CLIENT_CPP_CREDENTIALS_H_
#define LOADSTONE_CLIENT_CPP_CREDENTIALS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "grpcpp/security/credentials.h"
#include "loadstone/options.h"

namespace loadstone::client {

bool UsesTls(const ClientOptions& options);

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> ChannelCredentials(
    const ClientOptions& options);

// The bearer token as it is now, or empty if there is none.
absl::StatusOr<std::string> CurrentToken(const ClientOptions& options);

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_CREDENTIALS_H_
