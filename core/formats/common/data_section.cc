#include "core/formats/common/data_section.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"

namespace loadstone {
namespace {

absl::Status CheckSize(const TensorRecord& record) {
  if (record.end < record.begin) {
    return Malformed("its data offsets run backwards, from ", record.begin,
                     " to ", record.end);
  }
  if (record.dtype == DATA_TYPE_UNSPECIFIED) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int64_t count, ElementCount(record.shape));
  const uint64_t bits = count * BitWidth(record.dtype);
  if (bits % 8 == 0 && bits / 8 == record.end - record.begin) {
    return absl::OkStatus();
  }
  return Malformed(DataTypeName(record.dtype), " of shape ",
                   ShapeText(record.shape), " takes ",
                   bits % 8 == 0 ? absl::StrCat(bits / 8, " bytes")
                                 : absl::StrCat(bits, " bits"),
                   ", but its data offsets span ", record.end - record.begin,
                   " bytes");
}

absl::StatusOr<LazyTensor> MakeTensor(TensorRecord& record, const FilePtr& file,
                                      uint64_t data_offset) {
  ASSIGN_OR_RETURN(LazyTensor stored,
                   LazyTensor::Stored(file, data_offset + record.begin,
                                      record.dtype, std::move(record.shape)));
  if (record.served_dtype.has_value()) return stored.Cast(*record.served_dtype);
  return stored;
}

}  // namespace

absl::StatusOr<DataExtent> MeasureData(absl::Span<const TensorRecord> records) {
  DataExtent extent;
  std::vector<std::pair<uint64_t, const TensorRecord*>> by_offset;
  by_offset.reserve(records.size());
  for (const TensorRecord& record : records) {
    RETURN_IF_ERROR(InTensor(CheckSize(record), record.name));
    extent.size = std::max(extent.size, record.end);
    extent.used_bytes += record.end - record.begin;
    if (record.begin < record.end)
      by_offset.emplace_back(record.begin, &record);
  }
  if (!absl::c_is_sorted(by_offset)) absl::c_sort(by_offset);
  for (size_t i = 1; i < by_offset.size(); ++i) {
    const TensorRecord& earlier = *by_offset[i - 1].second;
    const TensorRecord& later = *by_offset[i].second;
    if (later.begin < earlier.end) {
      return Malformed("the data of tensors ", Quote(earlier.name), " and ",
                       Quote(later.name), " overlap");
    }
  }
  return extent;
}

absl::StatusOr<std::vector<NamedTensor>> MakeTensors(
    std::vector<TensorRecord> records, const FilePtr& file,
    uint64_t data_offset) {
  std::vector<NamedTensor> tensors;
  tensors.reserve(records.size());
  for (TensorRecord& record : records) {
    NamedTensor& named = tensors.emplace_back();
    named.source_names.push_back(record.name);
    named.name = std::move(record.name);
    named.parameter_id = record.parameter_id;
    named.unsupported_reason = std::move(record.unsupported_reason);
    if (record.dtype == DATA_TYPE_UNSPECIFIED) continue;
    absl::StatusOr<LazyTensor> tensor = MakeTensor(record, file, data_offset);
    RETURN_IF_ERROR(InTensor(tensor.status(), named.name));
    named.tensor = *std::move(tensor);
  }
  if (const std::string* name = FindRepeatedName(tensors)) {
    return Malformed("the header has a duplicate entry for tensor ",
                     Quote(*name));
  }
  return tensors;
}

}  // namespace loadstone
