#include "core/formats/safetensors/writer.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/json.h"
#include "core/formats/common/little_endian.h"
#include "core/formats/safetensors/layout.h"

namespace loadstone {
namespace {

// The safetensors library refuses a larger one.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;

absl::Status CheckWritable(const NamedTensor& named) {
  const LazyTensor& tensor = *named.tensor;
  const auto refuse = [&named](const auto&... cause) {
    return Error(reason::kExportUnsupported, "safetensors cannot hold tensor ",
                 Quote(named.name), ": ", cause...);
  };
  if (named.name == safetensors::kMetadataKey) {
    return refuse("the name is reserved; change it with a Rename step");
  }
  if (!safetensors::HasType(tensor.dtype())) {
    return refuse("it has no type ", DataTypeName(tensor.dtype()),
                  "; add a Cast step, or leave it out with a Select step");
  }
  if (tensor.element_count() * BitWidth(tensor.dtype()) % 8 != 0) {
    return refuse("its elements do not fill whole bytes; add a Cast step");
  }
  return absl::OkStatus();
}

std::string MetadataMember(const std::map<std::string, std::string>& metadata) {
  const auto quote = [](std::string* out, const std::string& text) {
    out->append(JsonString(text));
  };
  return absl::StrCat(
      JsonString(safetensors::kMetadataKey), ":{",
      absl::StrJoin(metadata, ",", absl::PairFormatter(quote, ":", quote)),
      "}");
}

}  // namespace

absl::StatusOr<OutputFile> WriteSafetensors(
    std::string path, absl::Span<const NamedTensor> tensors,
    const std::map<std::string, std::string>& metadata) {
  RETURN_IF_ERROR(CheckExportable(tensors));
  std::vector<const NamedTensor*> ordered;
  for (const NamedTensor& named : tensors) {
    RETURN_IF_ERROR(CheckWritable(named));
    ordered.push_back(&named);
  }
  std::sort(ordered.begin(), ordered.end(),
            [](const NamedTensor* a, const NamedTensor* b) {
              return std::pair(-BitWidth(a->tensor->dtype()), a) <
                     std::pair(-BitWidth(b->tensor->dtype()), b);
            });

  std::string header = "{";
  if (!metadata.empty()) header += MetadataMember(metadata);
  uint64_t offset = 0;
  for (const NamedTensor* named : ordered) {
    if (header.size() > kMaxHeaderBytes) break;
    const LazyTensor& tensor = *named->tensor;
    absl::StrAppend(&header, header.size() > 1 ? "," : "",
                    JsonString(named->name), R"(:{"dtype":")",
                    DataTypeName(tensor.dtype()), R"(","shape":[)",
                    absl::StrJoin(tensor.shape(), ","), R"(],"data_offsets":[)",
                    offset, ",", offset + tensor.size_bytes(), "]}");
    offset += tensor.size_bytes();
  }
  header += '}';
  header.resize(RoundUp(header.size(), 8), ' ');
  if (header.size() > kMaxHeaderBytes) {
    return Error(reason::kExportUnsupported,
                 "the safetensors library reads no header over ",
                 kMaxHeaderBytes,
                 " bytes; export fewer tensors to a file with a Select step");
  }

  OutputFile file(std::move(path));
  file.AppendBytes(LittleEndianBytes<uint64_t>(header.size()) + header);
  for (const NamedTensor* named : ordered) {
    file.AppendTensor(named->name, *named->tensor);
  }
  return file;
}

}  // namespace loadstone
