#ifndef LOADSTONE_CLIENT_CPP_TEXT_FILE_H_
#define LOADSTONE_CLIENT_CPP_TEXT_FILE_H_

#include <string>

#include "absl/status/statusor.h"

namespace loadstone::client {

// The contents of a file or pipe, without a UTF-8 byte order mark. Refuses
// UTF-16 and more than 64 MiB.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_TEXT_FILE_H_
