#include "core/formats/burnpack/writer.h"

#include <map>
#include <string>
#include <utility>

#include "core/base/arithmetic.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/burnpack/cbor.h"
#include "core/formats/burnpack/layout.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/little_endian.h"

namespace loadstone {
namespace {

using burnpack::CborWriter;
using burnpack::kAlignment;

// Burn refuses to load more.
constexpr uint64_t kMaxHeaderBytes = 100 * kMiB;
constexpr uint64_t kMaxTensors = 100'000;
constexpr uint64_t kMaxTensorBytes = 10 * kGiB;
constexpr uint64_t kMaxFileBytes = 100 * kGiB;

absl::Status CheckBurnLimit(uint64_t actual, uint64_t most,
                            absl::string_view what) {
  if (actual <= most) return absl::OkStatus();
  return Error(reason::kExportUnsupported, what, " is ", actual,
               ", and Burn loads no Burnpack with over ", most,
               "; export less at a time, or export as safetensors");
}

absl::Status CheckWritable(const LazyTensor& tensor) {
  if (tensor.dtype() != DATA_TYPE_BOOL &&
      !burnpack::HasNumericType(tensor.dtype())) {
    return Error(reason::kExportUnsupported, "Burnpack has no type ",
                 DataTypeName(tensor.dtype()),
                 "; add a Cast step, or leave it out with a Select step");
  }
  return CheckBurnLimit(tensor.size_bytes(), kMaxTensorBytes, "its size");
}

void WriteRecord(const NamedTensor& named, uint64_t offset, CborWriter& cbor) {
  const LazyTensor& tensor = *named.tensor;
  cbor.Text(named.name).Map(named.parameter_id.has_value() ? 4 : 3);
  cbor.Text("dtype");
  if (tensor.dtype() == DATA_TYPE_BOOL) {
    cbor.Map(1).Text("Bool").Text("Native");
  } else {
    cbor.Text(DataTypeName(tensor.dtype()));
  }
  cbor.Text("shape").Array(tensor.rank());
  for (const int64_t extent : tensor.shape()) cbor.Unsigned(extent);
  cbor.Text("data_offsets").Array(2);
  cbor.Unsigned(offset).Unsigned(offset + tensor.size_bytes());
  if (named.parameter_id.has_value()) {
    cbor.Text("param_id").Unsigned(*named.parameter_id);
  }
}

void Align(OutputFile& file) {
  const uint64_t size = file.size_bytes();
  file.AppendBytes(std::string(RoundUp(size, kAlignment) - size, '\0'));
}

}  // namespace

absl::StatusOr<OutputFile> WriteBurnpack(
    std::string path, absl::Span<const NamedTensor> tensors,
    const std::map<std::string, std::string>& metadata) {
  RETURN_IF_ERROR(CheckExportable(tensors));
  RETURN_IF_ERROR(
      CheckBurnLimit(tensors.size(), kMaxTensors, "the count of tensors"));
  // The header is in byte order of the names; the data keeps the given order.
  std::map<absl::string_view, std::pair<const NamedTensor*, uint64_t>> places;
  uint64_t offset = 0;
  for (const NamedTensor& named : tensors) {
    RETURN_IF_ERROR(InTensor(CheckWritable(*named.tensor), named.name));
    places[named.name] = {&named, offset};
    offset = RoundUp(offset + named.tensor->size_bytes(), kAlignment);
  }

  CborWriter cbor;
  cbor.Map(metadata.empty() ? 1 : 2).Text("tensors").Map(places.size());
  for (const auto& [name, place] : places) {
    WriteRecord(*place.first, place.second, cbor);
  }
  if (!metadata.empty()) cbor.Text("metadata").Map(metadata.size());
  for (const auto& [key, value] : metadata) cbor.Text(key).Text(value);
  const std::string& header = cbor.bytes();
  RETURN_IF_ERROR(
      CheckBurnLimit(header.size(), kMaxHeaderBytes, "the header's size"));

  OutputFile file(std::move(path));
  file.AppendBytes(
      absl::StrCat(burnpack::kMagic, LittleEndianBytes(burnpack::kVersion),
                   LittleEndianBytes<uint32_t>(header.size()), header));
  Align(file);
  for (const NamedTensor& named : tensors) {
    Align(file);
    file.AppendTensor(named.name, *named.tensor);
  }
  RETURN_IF_ERROR(
      CheckBurnLimit(file.size_bytes(), kMaxFileBytes, "the file's size"));
  return file;
}

}  // namespace loadstone
