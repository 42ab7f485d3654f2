#include "core/formats/onnx/read/tensor_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "core/base/text.h"
#include "core/formats/onnx/read/decoded_files.h"
#include "core/tensor/fill.h"

namespace loadstone::onnx {
namespace {

using graph::Constant;

// Packed varints of fewer bytes than this are decoded at once.
constexpr uint64_t kLazyVarintBytes = 4 * kKiB;
constexpr uint64_t kTensorCharge = 64;

template <typename... Parts>
absl::Status Malformed(const Parts&... parts) {
  return Error(reason::kFileMalformed, parts..., "; export the model again");
}

// How a type is stored when it is not raw.
struct TypedField {
  int number;
  WireType wire_type;
  // Bytes of the tensor that one entry holds.
  int width;
};

TypedField TypedFieldOf(DataType dtype) {
  const int width = std::max(BitWidth(dtype) / 8, 1);
  switch (dtype) {
    case DATA_TYPE_STRING:
      return {TensorField::kStringData, WireType::kBytes, 0};
    case DATA_TYPE_F32:
    case DATA_TYPE_C64:
      return {TensorField::kFloatData, WireType::kFixed32, 4};
    case DATA_TYPE_F64:
    case DATA_TYPE_C128:
      return {TensorField::kDoubleData, WireType::kFixed64, 8};
    case DATA_TYPE_I64:
      return {TensorField::kInt64Data, WireType::kVarint, width};
    case DATA_TYPE_U32:
    case DATA_TYPE_U64:
      return {TensorField::kUint64Data, WireType::kVarint, width};
    default:
      return {TensorField::kInt32Data, WireType::kVarint, width};
  }
}

absl::Status CheckSize(uint64_t held, DataType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(const uint64_t needed, ByteSize(dtype, shape));
  if (held == needed) return absl::OkStatus();
  return Malformed("it holds ", held, " bytes of data, but ",
                   DataTypeName(dtype), ShapeText(shape), " takes ", needed);
}

absl::StatusOr<LazyTensor> InFile(FilePtr file, Extent extent, DataType dtype,
                                  const Shape& shape) {
  RETURN_IF_ERROR(CheckSize(extent.size(), dtype, shape));
  return LazyTensor::Stored(std::move(file), extent.begin, dtype, shape);
}

// Packs `codes`, one to a byte, as raw data has them: from the low bit up.
absl::StatusOr<std::string> PackSixBits(absl::string_view codes,
                                        const Shape& shape) {
  ASSIGN_OR_RETURN(const int64_t count, ElementCount(shape));
  if (std::ssize(codes) != count) {
    return Malformed("it holds ", codes.size(), " elements, but its shape ",
                     ShapeText(shape), " takes ", count);
  }
  std::string packed;
  uint32_t pending = 0;
  int bits = 0;
  for (const unsigned char code : codes) {
    if (code >= 64) return Malformed("an element has more than 6 bits");
    pending |= uint32_t{code} << bits;
    bits += 6;
    if (bits < 8) continue;
    packed.push_back(static_cast<char>(pending));
    pending >>= 8;
    bits -= 8;
  }
  if (bits > 0) packed.push_back(static_cast<char>(pending));
  return packed;
}

absl::StatusOr<uint64_t> ParseCount(absl::string_view key,
                                    absl::string_view text) {
  uint64_t count = 0;
  if (text.empty() || absl::SimpleAtoi(text, &count)) return count;
  return Malformed("its external data has the ", key, " ", Quote(text),
                   ", which is not a count of bytes");
}

// The row-major positions that `indices`, of [count] or [count, rank], name.
absl::StatusOr<std::vector<int64_t>> SparsePositions(const LazyTensor& indices,
                                                     const Shape& shape,
                                                     const Context& context) {
  ASSIGN_OR_RETURN(const int64_t elements, ElementCount(shape));
  const Shape extents = indices.rank() == 1 ? Shape{elements} : shape;
  ASSIGN_OR_RETURN(const LazyTensor wide, indices.Cast(DATA_TYPE_I64));
  ASSIGN_OR_RETURN(const std::string bytes, FillString(wide, context));
  std::vector<int64_t> positions(indices.shape()[0]);
  const char* next = bytes.data();
  for (size_t i = 0; i < positions.size(); ++i) {
    for (const int64_t extent : extents) {
      int64_t index = 0;
      std::memcpy(&index, next, sizeof(index));
      next += sizeof(index);
      if (index < 0 || index >= extent) {
        return Malformed("its sparse index ", index, " lies outside ",
                         ShapeText(shape));
      }
      positions[i] = positions[i] * extent + index;
    }
    if (i > 0 && positions[i] <= positions[i - 1]) {
      return Malformed("its sparse indices are not ascending and unique");
    }
  }
  return positions;
}

}  // namespace

struct TensorReader::Header {
  Extent message;
  std::string name;
  int64_t onnx_type = 0;
  Shape shape;
  bool segmented = false;
  bool external = false;
  std::string location;
  std::string offset;
  std::string length;
  std::optional<Extent> raw;
  // Occurrences of the typed fields that are not empty, and the last of them.
  uint64_t typed_count = 0;
  Field typed;
};

std::optional<StoredTensor> TensorReader::ReadDense(const Field& field) {
  wire_.Require(
      wire_.limits().tensors.Check(++tensor_count_, "the count of tensors"));
  wire_.Charge(kTensorCharge);
  const Header header = ReadHeader(wire_.Message(field));
  if (!wire_.ok()) return std::nullopt;
  return Finish(header.name, Locate(header));
}

std::optional<StoredTensor> TensorReader::ReadSparse(const Field& field) {
  std::optional<StoredTensor> values;
  std::optional<StoredTensor> indices;
  Shape shape;
  Extent message = wire_.Message(field);
  for (Field part; wire_.Next(message, part);) {
    if (part.number == SparseField::kValues) values = ReadDense(part);
    if (part.number == SparseField::kIndices) indices = ReadDense(part);
    if (part.number == SparseField::kDims) ReadDims(part, shape);
  }
  if (!values) wire_.Malformed("a sparse tensor has no values");
  if (!wire_.ok()) return std::nullopt;
  return Finish(
      values->name,
      Densify(values->constant,
              indices ? indices->constant : Constant::Ints({}), shape));
}

TensorReader::Header TensorReader::ReadHeader(Extent message) {
  Header header{.message = message};
  for (Field field; wire_.Next(message, field);) {
    switch (field.number) {
      case TensorField::kDims:
        ReadDims(field, header.shape);
        break;
      case TensorField::kDataType:
        header.onnx_type = wire_.Int(field);
        break;
      case TensorField::kSegment:
        header.segmented = true;
        break;
      case TensorField::kName:
        header.name = wire_.Name(field);
        break;
      case TensorField::kRawData:
        header.raw = wire_.Message(field);
        break;
      case TensorField::kDataLocation:
        header.external = wire_.Int(field) == kExternalLocation;
        break;
      case TensorField::kExternalData: {
        const auto [key, value] = wire_.Entry(field);
        if (key == "location") header.location = value;
        if (key == "offset") header.offset = value;
        if (key == "length") header.length = value;
        break;
      }
      case TensorField::kFloatData:
      case TensorField::kInt32Data:
      case TensorField::kStringData:
      case TensorField::kInt64Data:
      case TensorField::kDoubleData:
      case TensorField::kUint64Data:
        if (field.extent.size() == 0) break;
        ++header.typed_count;
        header.typed = field;
        break;
      default:
        break;
    }
  }
  return header;
}

void TensorReader::ReadDims(const Field& field, Shape& shape) {
  wire_.Elements(field, WireType::kVarint, [&](uint64_t extent) {
    shape.push_back(static_cast<int64_t>(extent));
    wire_.Require(wire_.limits().rank.Check(shape.size(), "a tensor's rank"));
  });
}

absl::StatusOr<Constant> TensorReader::Locate(const Header& header) {
  const DataType dtype = graph::FromOnnxType(header.onnx_type);
  if (dtype == DATA_TYPE_UNSPECIFIED) {
    return Error(reason::kFormatUnsupported, "its element type, number ",
                 header.onnx_type,
                 ", is not one of ONNX 1.24; export it with another type");
  }
  if (header.segmented) {
    return Error(reason::kFormatUnsupported,
                 "it is stored in segments; save it as external data instead");
  }
  if (dtype == DATA_TYPE_STRING) return ReadStrings(header);
  if (!header.external && header.raw && header.raw->size() > 0 &&
      header.typed_count > 0) {
    return Malformed("it has both raw and typed data");
  }
  const bool raw = header.raw && header.typed_count == 0;
  ASSIGN_OR_RETURN(LazyTensor tensor,
                   header.external ? LocateExternal(header, dtype)
                   : raw
                       ? InFile(wire_.file(), *header.raw, dtype, header.shape)
                       : LocateTyped(header, dtype));
  return Constant(std::move(tensor));
}

absl::StatusOr<Constant> TensorReader::ReadStrings(const Header& header) {
  if (header.external || (header.raw && header.raw->size() > 0)) {
    return Malformed("strings cannot be raw or external data");
  }
  ASSIGN_OR_RETURN(const int64_t count, ElementCount(header.shape));
  std::vector<std::string> strings;
  Extent message = header.message;
  for (Field field; wire_.Next(message, field);) {
    if (field.number != TensorField::kStringData) continue;
    wire_.Charge(sizeof(std::string) / 4);
    strings.push_back(wire_.String(field));
  }
  if (std::ssize(strings) != count) {
    return Malformed("it holds ", strings.size(), " strings, but its shape ",
                     ShapeText(header.shape), " takes ", count);
  }
  return Constant(std::move(strings), header.shape);
}

absl::StatusOr<LazyTensor> TensorReader::LocateTyped(const Header& header,
                                                     DataType dtype) {
  const TypedField typed = TypedFieldOf(dtype);
  // The other narrow types come packed, a byte to an entry.
  const bool needs_packing = BitWidth(dtype) == 6;
  if (!needs_packing && header.typed_count == 1 &&
      header.typed.number == typed.number &&
      header.typed.type == WireType::kBytes) {
    const Extent packed = header.typed.extent;
    if (typed.wire_type != WireType::kVarint) {
      return InFile(wire_.file(), packed, dtype, header.shape);
    }
    if (packed.size() >= kLazyVarintBytes) {
      ASSIGN_OR_RETURN(
          const FilePtr decoded,
          DecodeVarints(wire_.file(), packed, typed.width, wire_.context()));
      return InFile(decoded, {0, decoded->size()}, dtype, header.shape);
    }
  }
  std::string bytes;
  Extent message = header.message;
  for (Field field; wire_.Next(message, field);) {
    if (field.number != typed.number) continue;
    wire_.Elements(field, typed.wire_type, [&](uint64_t entry) {
      bytes.append(reinterpret_cast<const char*>(&entry), typed.width);
    });
  }
  if (needs_packing) {
    ASSIGN_OR_RETURN(bytes, PackSixBits(bytes, header.shape));
  }
  RETURN_IF_ERROR(CheckSize(bytes.size(), dtype, header.shape));
  return LazyTensor::FromBytes(std::move(bytes), dtype, header.shape);
}

absl::StatusOr<LazyTensor> TensorReader::LocateExternal(const Header& header,
                                                        DataType dtype) {
  if (header.location.empty()) {
    return Malformed("its external data has no location");
  }
  RETURN_IF_ERROR(wire_.limits().name_bytes.Check(
      header.location.size(), "the length of its data's location"));
  ASSIGN_OR_RETURN(const uint64_t offset, ParseCount("offset", header.offset));
  ASSIGN_OR_RETURN(const uint64_t length, ParseCount("length", header.length));
  if (length != 0) RETURN_IF_ERROR(CheckSize(length, dtype, header.shape));

  const absl::StatusOr<std::string> location = NormalizePath(header.location);
  RETURN_IF_ERROR(Annotate(location.status(), "external data"));
  FilePtr& file = external_files_[*location];
  if (file == nullptr) {
    RETURN_IF_ERROR(wire_.limits().files.Check(
        external_files_.size(), "the count of external data files"));
    absl::StatusOr<FilePtr> opened =
        OpenSibling(folder_, path_, *location, wire_.context());
    RETURN_IF_ERROR(Annotate(opened.status(), "external data"));
    file = *std::move(opened);
  }
  return LazyTensor::Stored(file, offset, dtype, header.shape);
}

absl::StatusOr<Constant> TensorReader::Densify(const Constant& values,
                                               const Constant& indices,
                                               const Shape& shape) {
  const DataType dtype = values.dtype();
  if (BitWidth(dtype) < 8) {
    return Error(reason::kFormatUnsupported, "sparse tensors of ",
                 DataTypeName(dtype),
                 " cannot be read; save it as a dense one");
  }
  if (values.shape().size() != 1 || !IsInteger(indices.dtype()) ||
      (indices.shape() != values.shape() &&
       indices.shape() != Shape{values.shape()[0], std::ssize(shape)})) {
    return Malformed("its sparse indices, ", graph::TypeText(indices.type()),
                     ", do not suit its values, ",
                     graph::TypeText(values.type()));
  }
  ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
  densified_bytes_ += size;
  RETURN_IF_ERROR(wire_.limits().broadcast_bytes.Check(
      densified_bytes_, "the dense size of the sparse tensors"));
  if (!wire_.Charge(values.tensor().size_bytes() +
                    indices.tensor().element_count() * sizeof(int64_t))) {
    return wire_.status();
  }
  ASSIGN_OR_RETURN(std::vector<int64_t> positions,
                   SparsePositions(indices.tensor(), shape, wire_.context()));
  ASSIGN_OR_RETURN(std::string bytes,
                   FillString(values.tensor(), wire_.context()));
  ASSIGN_OR_RETURN(
      LazyTensor dense,
      LazyTensor::Stored(
          ScatterOverZeros(*wire_.file(), size, BitWidth(dtype) / 8,
                           std::move(positions), std::move(bytes)),
          0, dtype, shape));
  return Constant(std::move(dense));
}

std::optional<StoredTensor> TensorReader::Finish(
    std::string name, absl::StatusOr<Constant> constant) {
  if (!constant.ok()) {
    wire_.Require(Annotate(constant.status(), name.empty()
                                                  ? "an unnamed tensor"
                                                  : "tensor " + Quote(name)));
  }
  if (!wire_.ok()) return std::nullopt;
  return StoredTensor{std::move(name), *std::move(constant)};
}

}  // namespace loadstone::onnx
