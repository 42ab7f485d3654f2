#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "client/cli/commands/commands.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/output.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/shape.h"

namespace loadstone::cli {
namespace {

std::string StoredNames(const v1::TensorInfo& info) {
  constexpr int kMostShown = 3;
  const auto& names = info.source_names();
  if (names.size() <= kMostShown) return absl::StrJoin(names, ", ");
  return absl::StrCat(names[0], " and ", names.size() - 1, " more");
}

std::string EncodingText(const v1::TensorEncoding& encoding) {
  if (!encoding.refusal().empty()) {
    return absl::StrCat(encoding.scheme(),
                        " codes, not decodable: ", encoding.refusal());
  }
  return absl::StrCat(encoding.scheme(), " codes of ",
                      ShapeText(encoding.shape()));
}

absl::Status PrintManifest(const v1::GetManifestResponse& manifest) {
  std::vector<std::vector<std::string>> rows = {
      {"NAME", "STORED NAME", "DTYPE", "SHAPE", "SIZE"}};
  uint64_t parameters = 0;
  uint64_t tied_bytes = 0;
  for (const v1::TensorInfo& info : manifest.tensors()) {
    rows.push_back({info.name(), StoredNames(info),
                    std::string(DataTypeName(info.dtype())),
                    ShapeText(info.shape()), SizeText(info.size_bytes())});
    ASSIGN_OR_RETURN(const int64_t count, ElementCount(info.shape()));
    parameters += count;
    std::vector<std::string> notes;
    if (info.has_encoding()) notes.push_back(EncodingText(info.encoding()));
    if (!info.alias_of().empty()) {
      notes.push_back("tied to " + info.alias_of());
      tied_bytes += info.size_bytes();
    }
    if (!notes.empty()) rows.back().push_back(absl::StrJoin(notes, "; "));
  }
  for (const auto& tensor : manifest.unsupported()) {
    rows.push_back(
        {tensor.name(), "", "", "", "", "unsupported: " + tensor.reason()});
  }
  PrintTable("llllrl", std::move(rows));
  std::cout << '\n'
            << CountText(manifest.tensor_count(), "tensor") << ", "
            << CountText(parameters, "parameter") << ", "
            << SizeText(manifest.total_bytes());
  if (tied_bytes > 0) std::cout << " (" << SizeText(tied_bytes) << " tied)";
  if (!manifest.unsupported().empty()) {
    std::cout << ", " << manifest.unsupported_size() << " unsupported";
  }
  std::cout << ", " << Printable(manifest.format()) << '\n';
  return absl::OkStatus();
}

class LsCommand : public Command {
 public:
  Options DeclareOptions() override {
    return WithViewOptions({ModelArgument(model_)}, view_);
  }

  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(
        const client::Manifest manifest,
        invocation.client.GetManifest(model_, view_, invocation.call));
    const v1::GetManifestResponse& contents = manifest.contents();
    PrintWarnings(contents.warnings());
    if (contents.has_fit_report() && !contents.fit_report().fits()) {
      PrintWarning("the model does not fit; 'loadstone check' says why");
    }
    return invocation.json ? PrintJson(contents) : PrintManifest(contents);
  }

 private:
  std::string model_;
  v1::View view_;
};

}  // namespace

std::unique_ptr<Command> MakeLsCommand() {
  return std::make_unique<LsCommand>();
}

}  // namespace loadstone::cli
