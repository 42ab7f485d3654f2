#ifndef LOADSTONE_CLIENT_CLI_OPTIONS_LOCAL_USE_H_
#define LOADSTONE_CLIENT_CLI_OPTIONS_LOCAL_USE_H_

#include <cstdint>
#include <string>

// What the CLI asks before it starts a private server unbidden.
namespace loadstone::cli {

// On 127.0.0.1.
inline constexpr uint16_t kDefaultPort = 50051;

// Whether `model` exists on this machine, or is written as only a path can be.
bool IsLocalPath(const std::string& model);

// Whether nothing listens at the default address. A server that is merely slow
// or busy still counts as there.
bool DefaultAddressRefuses();

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OPTIONS_LOCAL_USE_H_
