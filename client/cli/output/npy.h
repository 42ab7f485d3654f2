#ifndef LOADSTONE_CLIENT_CLI_OUTPUT_NPY_H_
#define LOADSTONE_CLIENT_CLI_OUTPUT_NPY_H_

#include <string>

#include "absl/status/statusor.h"
#include "loadstone/v1/tensor.pb.h"

namespace loadstone::cli {

// What comes before the tensor's bytes in a .npy file. Fails for a type that
// NumPy lacks.
absl::StatusOr<std::string> NpyHeader(const v1::TensorInfo& info);

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OUTPUT_NPY_H_
