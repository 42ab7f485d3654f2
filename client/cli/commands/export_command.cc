#include <filesystem>
#include <memory>
#include <string>

#include "absl/strings/ascii.h"
#include "client/cli/commands/commands.h"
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
         Text("-o,--output", "FILE", output_,
              "The file to write: .safetensors, .bpk or .onnx (required)",
              Option::Count::kRequired),
         Text("--format", "NAME", format_,
              "safetensors, burnpack or onnx, whatever the extension")},
        view_);
  }

  absl::Status Run(const Session& session) override {
    ASSIGN_OR_RETURN(const v1::ExportFormat format, Format());
    ASSIGN_OR_RETURN(
        const client::WrittenFiles files,
        session.client.Export(model_, view_, format, output_,
                              ProgressBar("Exporting", session).call()));
    PrintWrittenFiles(session, files);
    return absl::OkStatus();
  }

 private:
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
                   " is not one of safetensors, burnpack, onnx");
    }
    return Error(reason::kInvalidRequest, Quote(output_),
                 " names no format; end it in .safetensors, .bpk or .onnx, or "
                 "give --format");
  }

  std::string model_;
  v1::View view_;
  std::string output_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> MakeExportCommand() {
  return std::make_unique<ExportCommand>();
}

}  // namespace loadstone::cli
