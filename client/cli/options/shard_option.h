#ifndef LOADSTONE_CLIENT_CLI_OPTIONS_SHARD_OPTION_H_
#define LOADSTONE_CLIENT_CLI_OPTIONS_SHARD_OPTION_H_

#include <cstdint>

#include "client/cli/options/command.h"

namespace loadstone::cli {

// --max-shard-size, which takes the units of the server's flags. `bytes` must
// outlive the result.
Option ShardSizeOption(uint64_t& bytes);

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OPTIONS_SHARD_OPTION_H_
