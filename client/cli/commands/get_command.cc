#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands/commands.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/npy.h"
#include "client/cli/output/output.h"
#include "client/cli/output/progress_bar.h"
#include "client/cli/output/values.h"
#include "client/cpp/staged_files.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/shape.h"

namespace loadstone::cli {
namespace {

using Tensors = std::vector<const v1::TensorInfo*>;

// How much of a tensor is held at once on its way to a file.
constexpr uint64_t kWindowBytes = 64 << 20;

void PrintPreview(const v1::TensorInfo& info, std::vector<std::string> values,
                  bool partial) {
  if (partial) values.emplace_back("...");
  std::cout << Printable(info.name()) << "  " << TypeText(info) << "\n  ["
            << absl::StrJoin(values, ", ") << "]\n";
}

std::string JsonPreview(const v1::TensorInfo& info,
                        std::vector<std::string> values) {
  for (std::string& value : values) value = JsonNumber(value);
  return absl::StrCat(R"({"name": )", JsonString(info.name()),
                      R"(, "dtype": ")", v1::DataType_Name(info.dtype()),
                      R"(", "shape": )", ShapeText(info.shape()),
                      R"(, "values": [)", absl::StrJoin(values, ", "), "]}");
}

absl::Status Preview(const Invocation& invocation,
                     const client::Manifest& manifest, const Tensors& tensors,
                     int64_t most) {
  std::vector<std::string> heads(tensors.size());
  std::vector<int64_t> counts(tensors.size());
  std::vector<client::Destination> destinations;
  for (size_t i = 0; i < tensors.size(); ++i) {
    ASSIGN_OR_RETURN(counts[i], ElementCount(tensors[i]->shape()));
    ASSIGN_OR_RETURN(
        const uint64_t size,
        ByteSize(tensors[i]->dtype(), {std::min(counts[i], most)}));
    heads[i].resize(size);
    destinations.push_back({tensors[i]->name(), absl::MakeSpan(heads[i]), 0});
  }
  RETURN_IF_ERROR(
      invocation.client.Read(manifest, destinations, invocation.call));
  std::vector<std::string> objects;
  for (size_t i = 0; i < tensors.size(); ++i) {
    ASSIGN_OR_RETURN(
        const std::vector<std::string> values,
        ValueTexts(heads[i], tensors[i]->dtype(), std::min(counts[i], most)));
    if (invocation.json) {
      objects.push_back(JsonPreview(*tensors[i], values));
    } else {
      PrintPreview(*tensors[i], values, counts[i] > most);
    }
  }
  if (invocation.json) {
    std::cout << R"({"tensors": [)" << absl::StrJoin(objects, ",\n ") << "]}\n";
  }
  return absl::OkStatus();
}

absl::Status Copy(const Invocation& invocation,
                  const client::Manifest& manifest, const v1::TensorInfo& info,
                  absl::FunctionRef<absl::Status(absl::string_view)> write) {
  const uint64_t size = info.size_bytes();
  ProgressBar bar("Reading", invocation);
  uint64_t offset = 0;
  client::CallOptions call = invocation.call;
  call.progress = [&](uint64_t done, uint64_t) {
    bar.Show(offset + done, size);
  };
  for (std::string window; offset < size; offset += window.size()) {
    window.resize(std::min(kWindowBytes, size - offset));
    RETURN_IF_ERROR(invocation.client.Read(
        manifest, {{info.name(), absl::MakeSpan(window), offset}}, call));
    RETURN_IF_ERROR(write(window));
  }
  return absl::OkStatus();
}

absl::Status WriteToPipe(const Invocation& invocation,
                         const client::Manifest& manifest,
                         const v1::TensorInfo& info) {
  if (isatty(STDOUT_FILENO) != 0) {
    return Error(reason::kInvalidRequest,
                 "raw bytes would garble the terminal; redirect the output");
  }
  return Copy(invocation, manifest, info, [](absl::string_view bytes) {
    return std::cout.write(bytes.data(), bytes.size())
               ? absl::OkStatus()
               : Error(reason::kIoError, "could not write the output");
  });
}

absl::Status WriteFile(const Invocation& invocation,
                       const client::Manifest& manifest,
                       const v1::TensorInfo& info, const std::string& output) {
  std::string header;
  if (absl::EndsWithIgnoreCase(output, ".npy")) {
    ASSIGN_OR_RETURN(header, NpyHeader(info));
  }
  ASSIGN_OR_RETURN(const std::filesystem::path path,
                   client::ResolveOutputFile(output));
  ASSIGN_OR_RETURN(const auto files,
                   client::StagedFiles::Create(path.parent_path()));
  RETURN_IF_ERROR(files->Begin(path.filename()));
  RETURN_IF_ERROR(files->Append(header));
  RETURN_IF_ERROR(
      Copy(invocation, manifest, info,
           [&](absl::string_view bytes) { return files->Append(bytes); }));
  ASSIGN_OR_RETURN(const client::WrittenFiles written, files->Commit());
  PrintWrittenFiles(invocation, written);
  return absl::OkStatus();
}

class GetCommand : public Command {
 public:
  Options DeclareOptions() override {
    return WithViewOptions(
        {ModelArgument(model_),
         {"TENSOR", "", "Names in the view (default: all)",
          [this](const std::string& name) {
            names_.push_back(name);
            return absl::OkStatus();
          },
          Option::Count::kAny},
         Text("-o,--output", "FILE", output_,
              "Write one tensor: as NumPy's format if FILE ends in .npy, "
              "otherwise its raw bytes; - is standard output"),
         Number("-n,--count", "N", count_, "Values to print (default 8)")},
        view_);
  }

  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(
        const client::Manifest manifest,
        invocation.client.GetManifest(model_, view_, invocation.call));
    PrintWarnings(manifest.contents().warnings());
    // Reading nothing still fails if the model does not fit.
    RETURN_IF_ERROR(invocation.client.Read(manifest, {}, invocation.call));
    ASSIGN_OR_RETURN(const Tensors tensors, Choose(manifest));
    if (output_.empty()) return Preview(invocation, manifest, tensors, count_);
    if (tensors.size() != 1) {
      return Error(reason::kInvalidRequest, "-o writes one tensor, not ",
                   tensors.size(), "; name one, or use 'loadstone export'");
    }
    return output_ == "-"
               ? WriteToPipe(invocation, manifest, *tensors[0])
               : WriteFile(invocation, manifest, *tensors[0], output_);
  }

 private:
  absl::StatusOr<Tensors> Choose(const client::Manifest& manifest) const {
    Tensors tensors;
    for (const std::string& name : names_) {
      ASSIGN_OR_RETURN(tensors.emplace_back(), manifest.Find(name));
    }
    if (!names_.empty()) return tensors;
    for (const v1::TensorInfo& info : manifest.tensors()) {
      tensors.push_back(&info);
    }
    for (const auto& tensor : manifest.contents().unsupported()) {
      PrintWarning(manifest.Find(tensor.name()).status().message());
    }
    return tensors;
  }

  std::string model_;
  v1::View view_;
  std::vector<std::string> names_;
  std::string output_;
  int count_ = 8;
};

}  // namespace

std::unique_ptr<Command> MakeGetCommand() {
  return std::make_unique<GetCommand>();
}

}  // namespace loadstone::cli
