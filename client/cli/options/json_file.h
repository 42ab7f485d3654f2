#ifndef LOADSTONE_CLIENT_CLI_OPTIONS_JSON_FILE_H_
#define LOADSTONE_CLIENT_CLI_OPTIONS_JSON_FILE_H_

#include <string>

#include "absl/status/status.h"
#include "client/cli/options/view_parameters.h"
#include "google/protobuf/message.h"
#include "loadstone/v1/view.pb.h"

namespace loadstone::cli {

// Reads `message` from a file in protobuf's JSON mapping. Comments, trailing
// commas and a byte order mark are allowed; an unknown or repeated field is
// not.
absl::Status ReadJsonFile(const std::string& path,
                          google::protobuf::Message& message);

// As ReadJsonFile(), for a view file, which may also declare parameters.
absl::Status ReadViewFile(const std::string& path, ViewParameters& parameters,
                          v1::View& view);

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OPTIONS_JSON_FILE_H_
