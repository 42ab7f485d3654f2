#include "core/formats/safetensors/reader.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/data_section.h"
#include "core/formats/common/json.h"
#include "core/formats/common/little_endian.h"
#include "core/formats/safetensors/layout.h"

namespace loadstone {
namespace {

using safetensors::kLengthBytes;
using simdjson::SUCCESS;
using simdjson::dom::element;

absl::Status ParseType(element value, TensorRecord& record) {
  std::string_view name;
  if (value.get(name) != SUCCESS) return Malformed("its dtype is not a string");
  const std::optional<DataType> type = ParseDataType(AbslView(name));
  if (type.has_value() && safetensors::HasType(*type)) {
    record.dtype = *type;
  } else {
    record.unsupported_reason =
        absl::StrCat("its dtype ", Quote(AbslView(name)), " is unknown");
  }
  return absl::OkStatus();
}

absl::Status ParseShape(element value, const Limits& limits, Shape& shape) {
  simdjson::dom::array extents;
  if (value.get(extents) != SUCCESS) return Malformed("its shape is no array");
  RETURN_IF_ERROR(limits.rank.Check(extents.size(), "the rank"));
  shape.reserve(extents.size());
  for (const element extent : extents) {
    if (extent.get(shape.emplace_back()) != SUCCESS) {
      return Malformed("an extent of its shape overflows or is no integer");
    }
  }
  return absl::OkStatus();
}

absl::Status ParseOffsets(element value, TensorRecord& record) {
  simdjson::dom::array offsets;
  if (value.get(offsets) != SUCCESS || offsets.size() != 2 ||
      offsets.at(0).get(record.begin) != SUCCESS ||
      offsets.at(1).get(record.end) != SUCCESS) {
    return Malformed("its data_offsets are not two unsigned integers");
  }
  return absl::OkStatus();
}

absl::Status ParseRecord(element value, const Limits& limits,
                         TensorRecord& record) {
  simdjson::dom::object fields;
  int types = 0;
  int shapes = 0;
  int offsets = 0;
  if (value.get(fields) != SUCCESS) return Malformed("its entry is no object");
  for (const auto field : fields) {
    if (field.key == "dtype" && ++types == 1) {
      RETURN_IF_ERROR(ParseType(field.value, record));
    } else if (field.key == "shape" && ++shapes == 1) {
      RETURN_IF_ERROR(ParseShape(field.value, limits, record.shape));
    } else if (field.key == "data_offsets" && ++offsets == 1) {
      RETURN_IF_ERROR(ParseOffsets(field.value, record));
    }
  }
  if (types == 1 && shapes == 1 && offsets == 1) return absl::OkStatus();
  return Malformed("its entry needs one each of dtype, shape and data_offsets");
}

absl::Status CheckCoverage(const std::vector<TensorRecord>& records,
                           uint64_t data_size) {
  ASSIGN_OR_RETURN(const DataExtent extent, MeasureData(records));
  for (const TensorRecord& record : records) {
    if (record.end <= data_size) continue;
    return Truncated("tensor ", Quote(record.name), " ends at offset ",
                     record.end, ", past the ", data_size,
                     " bytes of data, of which there should be ", extent.size);
  }
  if (extent.used_bytes == data_size) return absl::OkStatus();
  return Malformed(data_size - extent.used_bytes, " bytes ",
                   extent.size < data_size ? "trailing the tensors"
                                           : "in gaps between the tensors",
                   " belong to none of them");
}

}  // namespace

bool LooksLikeSafetensors(absl::string_view head) {
  if (head.size() <= kLengthBytes) return false;
  const absl::string_view header = head.substr(kLengthBytes);
  if (LoadLittleEndian<uint32_t>(head, 4) == 0) {
    return absl::StartsWith(absl::StripLeadingAsciiWhitespace(header), "{");
  }
  // An absurd length still deserves this format's error, unless it is text.
  return absl::StartsWith(header, "{\"") &&
         !std::all_of(head.begin(), header.begin(), [](char c) {
           return absl::ascii_isprint(c) || absl::ascii_isspace(c);
         });
}

absl::StatusOr<Checkpoint> ReadSafetensors(const FilePtr& file,
                                           const Context& context) {
  ASSIGN_OR_RETURN(const std::string prefix,
                   file->ReadString(0, kLengthBytes, context));
  const auto header_size = LoadLittleEndian<uint64_t>(prefix);
  if (!RangeFits(kLengthBytes, header_size, file->size())) {
    return Truncated("its safetensors header should take ", header_size,
                     " bytes, but it has only ", file->size(), " in all");
  }
  simdjson::dom::parser parser;
  ASSIGN_OR_RETURN(const simdjson::dom::object header,
                   ReadJsonObject(*file, kLengthBytes, header_size,
                                  "the safetensors header", parser, context));

  Checkpoint checkpoint{.format = "safetensors"};
  std::vector<TensorRecord> records;
  records.reserve(std::min(header.size(), context.limits().tensors.value));
  TensorTally tally(context);
  for (const auto field : header) {
    if (field.key == safetensors::kMetadataKey) {
      RETURN_IF_ERROR(ParseJsonMetadata(field.value, context.limits(),
                                        checkpoint.metadata));
      continue;
    }
    RETURN_IF_ERROR(tally.Add(AbslView(field.key)));
    TensorRecord& record = records.emplace_back();
    record.name = field.key;
    RETURN_IF_ERROR(InTensor(ParseRecord(field.value, context.limits(), record),
                             record.name));
  }
  const uint64_t data_offset = kLengthBytes + header_size;
  RETURN_IF_ERROR(CheckCoverage(records, file->size() - data_offset));
  ASSIGN_OR_RETURN(checkpoint.tensors,
                   MakeTensors(std::move(records), file, data_offset));
  return checkpoint;
}

}  // namespace loadstone
