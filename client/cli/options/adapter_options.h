#ifndef LOADSTONE_CLIENT_CLI_OPTIONS_ADAPTER_OPTIONS_H_
#define LOADSTONE_CLIENT_CLI_OPTIONS_ADAPTER_OPTIONS_H_

#include "client/cli/options/command.h"
#include "loadstone/v1/view.pb.h"

namespace loadstone::cli {

// --merge-lora, the options that qualify it, and --fold-weight-norm. They edit
// `view`, which must outlive them.
Options AdapterOptions(v1::View& view);

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OPTIONS_ADAPTER_OPTIONS_H_
