#include <cstdint>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "client/cli/commands/commands.h"
#include "client/cli/options/shard_option.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/output.h"
#include "client/cli/output/progress_bar.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

struct KnownFormat {
  const char* name;
  const char* extension;
  v1::ExportFormat format;
};
constexpr KnownFormat kFormats[] = {
    {"safetensors", ".safetensors", v1::EXPORT_FORMAT_SAFETENSORS},
    {"burnpack", ".bpk", v1::EXPORT_FORMAT_BURNPACK},
    {"onnx", ".onnx", v1::EXPORT_FORMAT_ONNX},
};

class ExportCommand : public Command {
 public:
  Options DeclareOptions() override {
    return WithViewOptions(
        {ModelArgument(model_),
         Text("-o,--output", "PATH", output_,
              "The file to write (.safetensors, .bpk or .onnx), or with "
              "--format folder a new or empty folder (required)",
              Option::Count::kRequired),
         Text("--format", "NAME", format_,
              "safetensors, burnpack, onnx or folder, whatever the extension"),
         ShardSizeOption(max_shard_bytes_),
         {"--only", "PATH", "Write only this file of a folder; may be repeated",
          [this](const std::string& path) {
            paths_.push_back(path);
            return absl::OkStatus();
          }}},
        view_);
  }

  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(const client::WrittenFiles files,
                     format_ == "folder" ? WriteAsFolder(invocation)
                                         : WriteAsFile(invocation));
    if (format_ != "folder" || invocation.json) {
      PrintWrittenFiles(invocation, files);
      return absl::OkStatus();
    }
    PrintWarnings(files.warnings);
    std::cout << "Wrote " << CountText(files.paths.size(), "file") << " to "
              << Printable(output_) << " (" << SizeText(files.size_bytes)
              << ")\n";
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<client::WrittenFiles> WriteAsFolder(
      const Invocation& invocation) const {
    ASSIGN_OR_RETURN(const client::FileList files,
                     invocation.client.ListFiles(
                         model_, view_, max_shard_bytes_, invocation.call));
    return invocation.client.ExportFolder(
        files, output_, paths_, ProgressBar("Exporting", invocation).call());
  }

  absl::StatusOr<client::WrittenFiles> WriteAsFile(
      const Invocation& invocation) const {
    if (max_shard_bytes_ > 0 || !paths_.empty()) {
      return Error(reason::kInvalidRequest,
                   "--max-shard-size and --only are for folders; add --format "
                   "folder, or leave them out");
    }
    ASSIGN_OR_RETURN(const v1::ExportFormat format, Format());
    return invocation.client.Export(
        model_, view_, format, output_,
        ProgressBar("Exporting", invocation).call());
  }

  absl::StatusOr<v1::ExportFormat> Format() const {
    const std::string extension = absl::AsciiStrToLower(
        std::filesystem::path(output_).extension().native());
    for (const KnownFormat& known : kFormats) {
      if (format_.empty() ? extension == known.extension
                          : format_ == known.name) {
        return known.format;
      }
    }
    if (!format_.empty()) {
      return Error(reason::kInvalidRequest, "--format: ", Quote(format_),
                   " is not one of safetensors, burnpack, onnx, folder");
    }
    return Error(reason::kInvalidRequest, Quote(output_),
                 " names no format; end it in .safetensors, .bpk or .onnx, or "
                 "give --format, such as --format folder");
  }

  std::string model_;
  v1::View view_;
  std::string output_;
  std::string format_;
  uint64_t max_shard_bytes_ = 0;
  std::vector<std::string> paths_;
};

}  // namespace

std::unique_ptr<Command> MakeExportCommand() {
  return std::make_unique<ExportCommand>();
}

}  // namespace loadstone::cli
