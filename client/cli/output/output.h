#ifndef LOADSTONE_CLIENT_CLI_OUTPUT_OUTPUT_H_
#define LOADSTONE_CLIENT_CLI_OUTPUT_OUTPUT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/cli/options/command.h"
#include "google/protobuf/message.h"

namespace loadstone::cli {

// "1.5 MiB".
std::string SizeText(uint64_t bytes);
// "1,234,567".
std::string CountText(uint64_t count);
// "1 tensor", "2,000 tensors".
std::string CountText(uint64_t count, absl::string_view noun);
// "F32 [2, 3]".
std::string TypeText(const v1::TensorInfo& info);
// `text` as a JSON string, with its quotes.
std::string JsonString(absl::string_view text);

// In protobuf's JSON mapping, as grpcurl prints it.
absl::Status PrintJson(const google::protobuf::Message& message);

// To standard error.
void PrintError(const absl::Status& failure);
void PrintWarning(absl::string_view warning);
template <typename Strings>
void PrintWarnings(const Strings& warnings) {
  for (const std::string& warning : warnings) PrintWarning(warning);
}

// Aligns columns, and makes each cell printable. `alignment` has an 'l' or an
// 'r' for each column.
void PrintTable(absl::string_view alignment,
                std::vector<std::vector<std::string>> rows);

void PrintWrittenFiles(const Invocation& invocation,
                       const client::WrittenFiles& files);

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OUTPUT_OUTPUT_H_
