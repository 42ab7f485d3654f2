#ifndef LOADSTONE_CLIENT_CLI_OPTIONS_JSON_FILE_H_
#define LOADSTONE_CLIENT_CLI_OPTIONS_JSON_FILE_H_

#include <string>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace loadstone::cli {

// Reads `message` from a file in protobuf's JSON mapping. Comments, trailing
// commas and a byte order mark are allowed; an unknown or repeated field is
// not.
absl::Status ReadJsonFile(const std::string& path,
                          google::protobuf::Message& message);

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OPTIONS_JSON_FILE_H_
