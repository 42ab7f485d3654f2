#include "core/formats/burnpack/reader.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/burnpack/cbor.h"
#include "core/formats/burnpack/layout.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/data_section.h"
#include "core/formats/common/little_endian.h"

namespace loadstone {
namespace {

using burnpack::CborReader;
using burnpack::kAlignment;
using burnpack::kPrefixBytes;

struct Header {
  std::vector<TensorRecord> records;
  std::map<std::string, std::string> metadata;
};

// A type is a Rust enum: a name, or a map from a name to its argument.
absl::StatusOr<std::string> ReadTypeName(CborReader& cbor) {
  if (cbor.NextIsText()) return cbor.ReadText();
  std::string name;
  RETURN_IF_ERROR(cbor.ReadMap([&](const std::string& key) -> absl::Status {
    name += key;
    if (!cbor.NextIsText()) return cbor.Skip();
    ASSIGN_OR_RETURN(const std::string argument, cbor.ReadText());
    absl::StrAppend(&name, "(", argument, ")");
    return absl::OkStatus();
  }));
  return name;
}

void SetType(const std::string& name, TensorRecord& record) {
  const std::optional<DataType> type = ParseDataType(name);
  if (type.has_value() && burnpack::HasNumericType(*type)) {
    record.dtype = *type;
  } else if (name == "Flex32") {
    record.dtype = DATA_TYPE_F32;
  } else if (name == "Bool" || name == "Bool(Native)" || name == "Bool(U8)") {
    record.dtype = DATA_TYPE_BOOL;
  } else if (name == "Bool(U32)") {
    record.dtype = DATA_TYPE_U32;
    record.served_dtype = DATA_TYPE_BOOL;
  } else if (name == "QFloat") {
    record.unsupported_reason = "it is quantized; dequantize it before saving";
  } else {
    record.unsupported_reason =
        absl::StrCat("its dtype ", Quote(name), " is unknown");
  }
}

absl::Status ReadShape(CborReader& cbor, const Limits& limits, Shape& shape) {
  return cbor.ReadArray([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const uint64_t value, cbor.ReadUnsigned());
    if (value > std::numeric_limits<int64_t>::max()) {
      return Malformed("the extent ", value, " overflows");
    }
    shape.push_back(value);
    return limits.rank.Check(shape.size(), "the rank");
  });
}

absl::Status ReadRecord(CborReader& cbor, const Limits& limits,
                        TensorRecord& record) {
  int types = 0;
  int shapes = 0;
  std::vector<uint64_t> offsets;
  RETURN_IF_ERROR(cbor.ReadMap([&](const std::string& key) -> absl::Status {
    if (key == "dtype") {
      ++types;
      ASSIGN_OR_RETURN(const std::string name, ReadTypeName(cbor));
      SetType(name, record);
      return absl::OkStatus();
    }
    if (key == "shape") {
      ++shapes;
      return ReadShape(cbor, limits, record.shape);
    }
    if (key == "data_offsets") {
      return cbor.ReadArray([&]() -> absl::Status {
        if (offsets.size() == 2) return Malformed("it has over two offsets");
        ASSIGN_OR_RETURN(offsets.emplace_back(), cbor.ReadUnsigned());
        return absl::OkStatus();
      });
    }
    if (key != "param_id" || cbor.NextIsNull()) return cbor.Skip();
    ASSIGN_OR_RETURN(record.parameter_id, cbor.ReadUnsigned());
    return absl::OkStatus();
  }));
  if (types != 1 || shapes != 1 || offsets.size() != 2) {
    return Malformed("its entry needs a dtype, a shape and two data_offsets");
  }
  record.begin = offsets[0];
  record.end = offsets[1];
  return absl::OkStatus();
}

absl::StatusOr<Header> ParseHeader(absl::string_view bytes,
                                   const Context& context) {
  const Limits& limits = context.limits();
  CborReader cbor(bytes, limits);
  Header header;
  TensorTally tally(context);
  const auto read_tensor = [&](const std::string& name) -> absl::Status {
    RETURN_IF_ERROR(tally.Add(name));
    header.records.push_back({.name = name});
    return InTensor(ReadRecord(cbor, limits, header.records.back()), name);
  };
  const auto read_metadata = [&](const std::string& key) -> absl::Status {
    ASSIGN_OR_RETURN(header.metadata[key], cbor.ReadScalar());
    return limits.tensors.Check(header.metadata.size(),
                                "the count of metadata entries");
  };
  const auto read_scalar = [&](const std::string& name) -> absl::Status {
    RETURN_IF_ERROR(limits.name_bytes.Check(name.size(), "a name's length"));
    int values = 0;
    return cbor.ReadMap([&](const std::string& /*type*/) {
      if (++values > 1) {
        return Malformed("the scalar ", Quote(name), " has several values");
      }
      return read_metadata("scalars." + name);
    });
  };
  bool has_tensors = false;
  RETURN_IF_ERROR(cbor.ReadMap([&](const std::string& key) {
    if (key == "metadata") return cbor.ReadMap(read_metadata);
    if (key == "scalars") return cbor.ReadMap(read_scalar);
    if (key != "tensors") return cbor.Skip();
    has_tensors = true;
    return cbor.ReadMap(read_tensor);
  }));
  if (!has_tensors) return Malformed("the Burnpack header has no 'tensors'");
  return header;
}

// Burn 0.19 put the data right after the header and later releases pad it, all
// under one version number. The size alone cannot tell them apart: a padded
// file that lost as many bytes as its padding would be read askew.
absl::StatusOr<uint64_t> FindData(const ByteFile& file, const Header& header,
                                  uint64_t header_end, const Context& context) {
  ASSIGN_OR_RETURN(const DataExtent data, MeasureData(header.records));
  if (data.size == 0) return header_end;
  const uint64_t padded_start = RoundUp(header_end, kAlignment);
  const uint64_t rest = file.size() - header_end;
  ASSIGN_OR_RETURN(
      const std::string padding,
      file.ReadString(header_end, std::min(padded_start - header_end, rest),
                      context));
  const bool looks_padded =
      padding.find_first_not_of('\0') == std::string::npos &&
      absl::c_all_of(header.records, [](const TensorRecord& record) {
        return record.begin % kAlignment == 0;
      });
  const auto version = header.metadata.find("version");
  const bool says_unpadded = version != header.metadata.end() &&
                             absl::StartsWith(version->second, "0.19.");
  if (rest == data.size && (says_unpadded || !looks_padded)) return header_end;
  if (!RangeFits(padded_start, data.size, file.size())) {
    return Truncated("its tensors take ", data.size, " bytes, but only ",
                     rest - padding.size(), " follow the padded header");
  }
  if (looks_padded) return padded_start;
  return Malformed("its data is laid out as no release of Burn does it");
}

}  // namespace

bool LooksLikeBurnpack(absl::string_view head) {
  return absl::StartsWith(head, burnpack::kMagic);
}

absl::StatusOr<Checkpoint> ReadBurnpack(const FilePtr& file,
                                        const Context& context) {
  ASSIGN_OR_RETURN(const std::string prefix,
                   file->ReadString(0, kPrefixBytes, context));
  const auto version = LoadLittleEndian<uint16_t>(prefix, 4);
  if (version > burnpack::kVersion) {
    return Error(reason::kFormatUnsupported, "it is Burnpack of version ",
                 version, ", and only version ", burnpack::kVersion,
                 " is read; save it as safetensors");
  }
  const auto header_size = LoadLittleEndian<uint32_t>(prefix, 6);
  RETURN_IF_ERROR(file->CheckRange(kPrefixBytes, header_size));
  RETURN_IF_ERROR(context.limits().header_bytes.Check(
      header_size, "the size of the Burnpack header"));
  ASSIGN_OR_RETURN(const std::string bytes,
                   file->ReadString(kPrefixBytes, header_size, context));
  ASSIGN_OR_RETURN(Header header, ParseHeader(bytes, context));
  ASSIGN_OR_RETURN(
      const uint64_t data_offset,
      FindData(*file, header, kPrefixBytes + header_size, context));
  Checkpoint checkpoint{.format = "burnpack",
                        .metadata = std::move(header.metadata)};
  ASSIGN_OR_RETURN(checkpoint.tensors,
                   MakeTensors(std::move(header.records), file, data_offset));
  return checkpoint;
}

}  // namespace loadstone
