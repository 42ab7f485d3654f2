#include "core/formats/onnx/write/value_writer.h"

#include "absl/strings/str_cat.h"
#include "core/base/arithmetic.h"
#include "core/base/limits.h"

namespace loadstone::onnx {
namespace {

using graph::Type;

// Runtimes map external tensors that start on a page. Small ones are not worth
// the padding.
constexpr uint64_t kPageBytes = 4 * kKiB;
constexpr uint64_t kPageAlignedFrom = 64 * kKiB;
constexpr uint64_t kSmallAlignment = 64;

Message WriteTensorType(const Type& type) {
  Message message;
  message.AddInt(TensorTypeField::kElementType, graph::ToOnnxType(type.dtype));
  if (!type.dims) return message;
  Message shape;
  for (const graph::Dim& dim : *type.dims) {
    Message extent;
    if (dim.is_number()) extent.AddInt(DimField::kNumber, dim.number());
    if (dim.is_symbol()) extent.AddString(DimField::kSymbol, dim.symbol());
    shape.AddMessage(ShapeField::kDim, extent);
  }
  message.AddMessage(TensorTypeField::kShape, shape);
  return message;
}

}  // namespace

bool IsWritable(const Type& type) {
  return type.element ? IsWritable(*type.element)
                      : type.dtype != DATA_TYPE_UNSPECIFIED;
}

Message WriteType(const Type& type) {
  Message message;
  switch (type.kind) {
    case Type::Kind::kTensor:
      message.AddMessage(TypeField::kTensor, WriteTensorType(type));
      break;
    case Type::Kind::kSparse:
      message.AddMessage(TypeField::kSparseTensor, WriteTensorType(type));
      break;
    case Type::Kind::kSequence:
    case Type::Kind::kOptional:
      message.AddMessage(type.kind == Type::Kind::kSequence
                             ? TypeField::kSequence
                             : TypeField::kOptional,
                         Message().AddMessage(ContainerField::kElement,
                                              WriteType(*type.element)));
      break;
    case Type::Kind::kMap:
      message.AddMessage(
          TypeField::kMap,
          Message()
              .AddInt(MapField::kKeyType, graph::ToOnnxType(type.dtype))
              .AddMessage(MapField::kValueType, WriteType(*type.element)));
      break;
    case Type::Kind::kUnknown:
      break;
  }
  return message;
}

Message WriteValueInfo(absl::string_view name, const Type& type) {
  Message message;
  message.AddString(ValueInfoField::kName, name);
  if (IsWritable(type)) {
    message.AddMessage(ValueInfoField::kType, WriteType(type));
  }
  return message;
}

Message WriteEntry(absl::string_view key, absl::string_view value) {
  return Message()
      .AddString(EntryField::kKey, key)
      .AddString(EntryField::kValue, value);
}

Message TensorWriter::Write(const std::string& name,
                            const graph::Constant& constant) {
  Message message;
  for (const int64_t extent : constant.shape()) {
    message.AddInt(TensorField::kDims, extent);
  }
  message.AddInt(TensorField::kDataType, graph::ToOnnxType(constant.dtype()));
  message.AddString(TensorField::kName, name);
  if (constant.is_strings()) {
    for (const std::string& item : constant.strings()) {
      message.AddString(TensorField::kStringData, item);
    }
    return message;
  }
  const uint64_t size = constant.tensor().size_bytes();
  if (size < external_from_) {
    message.AddTensor(TensorField::kRawData, name, constant.tensor());
    return message;
  }
  const uint64_t offset =
      RoundUp(data_.size_bytes(),
              size >= kPageAlignedFrom ? kPageBytes : kSmallAlignment);
  data_.AppendBytes(std::string(offset - data_.size_bytes(), '\0'));
  data_.AppendTensor(name, constant.tensor());
  message
      .AddMessage(TensorField::kExternalData,
                  WriteEntry("location", data_.path()))
      .AddMessage(TensorField::kExternalData,
                  WriteEntry("offset", absl::StrCat(offset)))
      .AddMessage(TensorField::kExternalData,
                  WriteEntry("length", absl::StrCat(size)))
      .AddInt(TensorField::kDataLocation, kExternalLocation);
  return message;
}

}  // namespace loadstone::onnx
