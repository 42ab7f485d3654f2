#ifndef LOADSTONE_CLIENT_CLI_OUTPUT_DIFF_TEXT_H_
#define LOADSTONE_CLIENT_CLI_OUTPUT_DIFF_TEXT_H_

#include <string>

#include "absl/status/statusor.h"
#include "loadstone/v1/values.pb.h"

namespace loadstone::cli {

// A line for each tensor that is not equal, and a summary.
void PrintDiff(const v1::DiffModelsResponse& diff);

// The view file that turns A into B: `view_of_a`, and then the diff's steps,
// one to a line. Comments list what is undecided or not reproduced.
absl::StatusOr<std::string> ViewFileText(v1::View view_of_a,
                                         const v1::DiffModelsResponse& diff);

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OUTPUT_DIFF_TEXT_H_
