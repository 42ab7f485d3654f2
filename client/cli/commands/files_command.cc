#include <unistd.h>

#include <cstdint>
#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/commands/commands.h"
#include "client/cli/options/shard_option.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/output.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

void PrintFileList(const v1::ListFilesResponse& listing) {
  std::vector<std::vector<std::string>> rows = {{"PATH", "SIZE"}};
  uint64_t total_bytes = 0;
  for (const v1::ListFilesResponse::File& file : listing.files()) {
    rows.push_back({file.path(), SizeText(file.size_bytes())});
    total_bytes += file.size_bytes();
  }
  PrintTable("lr", std::move(rows));
  std::cout << '\n'
            << CountText(listing.files_size(), "file") << ", "
            << SizeText(total_bytes)
            << "\nCommit: " << Printable(listing.commit()) << '\n';
  if (!listing.bucket_address().empty()) {
    std::cout << "Bucket: " << Printable(listing.bucket_address()) << '\n';
  }
}

// A pipe gets the exact bytes, and a terminal no control characters.
void PrintFileContent(absl::string_view content) {
  if (isatty(STDOUT_FILENO) == 0) {
    std::cout << content;
    return;
  }
  for (const absl::string_view line :
       absl::StrSplit(absl::StripSuffix(content, "\n"), '\n')) {
    std::cout << Printable(line) << '\n';
  }
}

class FilesCommand : public Command {
 public:
  Options DeclareOptions() override {
    return WithViewOptions(
        {ModelArgument(model_),
         Text("PATH", "", path_, "Print this file, such as config.json"),
         ShardSizeOption(max_shard_bytes_)},
        view_);
  }

  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(const client::FileList files,
                     invocation.client.ListFiles(
                         model_, view_, max_shard_bytes_, invocation.call));
    PrintWarnings(files.contents.warnings());
    if (!path_.empty()) {
      ASSIGN_OR_RETURN(
          const std::string content,
          invocation.client.ReadFile(files, path_, invocation.call));
      PrintFileContent(content);
      return absl::OkStatus();
    }
    if (invocation.json) return PrintJson(files.contents);
    PrintFileList(files.contents);
    return absl::OkStatus();
  }

 private:
  std::string model_;
  std::string path_;
  v1::View view_;
  uint64_t max_shard_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Command> MakeFilesCommand() {
  return std::make_unique<FilesCommand>();
}

}  // namespace loadstone::cli
