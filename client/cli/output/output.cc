#include "client/cli/output/output.h"

#include <algorithm>
#include <iostream>
#include <string>
#include <tuple>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/shape.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/wrappers.pb.h"

namespace loadstone::cli {
namespace {

// A longer cell overflows its column, so that it does not widen every row.
constexpr size_t kWidestColumn = 100;

size_t CharacterCount(absl::string_view utf8) {
  return absl::c_count_if(utf8,
                          [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string SizeText(uint64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  double size = static_cast<double>(bytes) / 1024;
  absl::string_view prefixes = "KMGTPE";
  while (size >= 1023.95) {
    size /= 1024;
    prefixes.remove_prefix(1);
  }
  return absl::StrFormat("%.1f %ciB", size, prefixes.front());
}

std::string CountText(uint64_t count) {
  if (count < 1000) return absl::StrCat(count);
  return absl::StrFormat("%s,%03d", CountText(count / 1000), count % 1000);
}

std::string CountText(uint64_t count, absl::string_view noun) {
  return absl::StrCat(CountText(count), " ", noun, count == 1 ? "" : "s");
}

std::string TypeText(const v1::TensorInfo& info) {
  return absl::StrCat(DataTypeName(info.dtype()), " ", ShapeText(info.shape()));
}

std::string JsonString(absl::string_view text) {
  google::protobuf::StringValue value;
  value.set_value(IsValidUtf8(text) ? std::string(text) : Printable(text));
  std::string json;
  // Any valid UTF-8 converts.
  std::ignore = google::protobuf::util::MessageToJsonString(value, &json);
  return json;
}

absl::Status PrintJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.always_print_primitive_fields = true;
  std::string json;
  const auto status =
      google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) {
    return Error(reason::kInternalError,
                 "the answer has no JSON form: ", status.ToString());
  }
  std::cout << json;
  return absl::OkStatus();
}

void PrintError(const absl::Status& failure) {
  const std::string name = ReasonOf(failure);
  std::cerr << Printable(absl::StrCat("error: ", failure.message(),
                                      name.empty() ? "" : " [" + name + "]"))
            << '\n';
}

void PrintWarning(absl::string_view warning) {
  std::cerr << "warning: " << Printable(warning) << '\n';
}

void PrintTable(absl::string_view alignment,
                std::vector<std::vector<std::string>> rows) {
  std::vector<size_t> widths(alignment.size());
  for (std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = Printable(row[i]);
      const size_t width = CharacterCount(row[i]);
      if (width <= kWidestColumn) widths[i] = std::max(widths[i], width);
    }
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(
          widths[i] - std::min(widths[i], CharacterCount(row[i])), ' ');
      const bool right = alignment[i] == 'r';
      absl::StrAppend(&line, right ? padding : row[i], right ? row[i] : padding,
                      "  ");
    }
    std::cout << absl::StripTrailingAsciiWhitespace(line) << '\n';
  }
}

void PrintWrittenFiles(const Invocation& invocation,
                       const client::WrittenFiles& files) {
  PrintWarnings(files.warnings);
  std::vector<std::string> paths;
  paths.reserve(files.paths.size());
  for (const auto& path : files.paths) {
    paths.push_back(invocation.json ? JsonString(path.native())
                                    : Printable(path.native()));
  }
  if (invocation.json) {
    std::cout << R"({"files": [)" << absl::StrJoin(paths, ", ")
              << R"(], "sizeBytes": ")" << files.size_bytes << "\"}\n";
  } else {
    std::cout << "Wrote " << absl::StrJoin(paths, ", ") << " ("
              << SizeText(files.size_bytes) << ")\n";
  }
}

}  // namespace loadstone::cli
