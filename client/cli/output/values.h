#ifndef LOADSTONE_CLIENT_CLI_OUTPUT_VALUES_H_
#define LOADSTONE_CLIENT_CLI_OUTPUT_VALUES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "loadstone/v1/tensor.pb.h"

namespace loadstone::cli {

// The shortest text that reads back as `value`, spelled as Python does: "1.0",
// "1e-08", "nan", "-inf".
std::string FloatText(double value);

// A text from this file as JSON: in quotes unless JSON has a form for it.
std::string JsonNumber(const std::string& text);

// The `count` elements in `bytes`.
absl::StatusOr<std::vector<std::string>> ValueTexts(std::string bytes,
                                                    v1::DataType dtype,
                                                    int64_t count);

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OUTPUT_VALUES_H_
