#include "core/formats/pytorch/storage.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/pickle/literals.h"

namespace loadstone::pytorch {
namespace {

using pickle::Value;

// Keys are counters or addresses.
constexpr size_t kMaxKeyBytes = 256;

constexpr ElementType kElementTypes[] = {
    {"float32", "FloatStorage", 4, DATA_TYPE_F32},
    {"float16", "HalfStorage", 2, DATA_TYPE_F16},
    {"bfloat16", "BFloat16Storage", 2, DATA_TYPE_BF16},
    {"float64", "DoubleStorage", 8, DATA_TYPE_F64},
    {"int64", "LongStorage", 8, DATA_TYPE_I64},
    {"int32", "IntStorage", 4, DATA_TYPE_I32},
    {"int16", "ShortStorage", 2, DATA_TYPE_I16},
    {"int8", "CharStorage", 1, DATA_TYPE_I8},
    {"uint8", "ByteStorage", 1, DATA_TYPE_U8},
    {"bool", "BoolStorage", 1, DATA_TYPE_BOOL},
    {"complex64", "ComplexFloatStorage", 8, DATA_TYPE_C64},
    {"complex128", "ComplexDoubleStorage", 16, DATA_TYPE_C128},
    {"uint16", "", 2, DATA_TYPE_U16},
    {"uint32", "", 4, DATA_TYPE_U32},
    {"uint64", "", 8, DATA_TYPE_U64},
    {"float8_e4m3fn", "", 1, DATA_TYPE_F8_E4M3},
    {"float8_e5m2", "", 1, DATA_TYPE_F8_E5M2},
    {"float8_e4m3fnuz", "", 1, DATA_TYPE_F8_E4M3FNUZ},
    {"float8_e5m2fnuz", "", 1, DATA_TYPE_F8_E5M2FNUZ},
    {"float8_e8m0fnu", "", 1, DATA_TYPE_F8_E8M0},
    {"float4_e2m1fn_x2", "", 1, DATA_TYPE_F4},
    {"qint8", "QInt8Storage", 1, DATA_TYPE_UNSPECIFIED},
    {"qint32", "QInt32Storage", 4, DATA_TYPE_UNSPECIFIED},
    {"quint8", "QUInt8Storage", 1, DATA_TYPE_UNSPECIFIED},
    {"quint4x2", "QUInt4x2Storage", 1, DATA_TYPE_UNSPECIFIED},
    {"quint2x4", "QUInt2x4Storage", 1, DATA_TYPE_UNSPECIFIED},
};

// Protocol 0 can only hold the tuple's repr():
// ('storage', <class 'torch.FloatStorage'>, '0', 'cpu', 6).
std::vector<Value> ParseTupleRepr(absl::string_view text) {
  std::vector<Value> fields;
  text = absl::StripSuffix(absl::StripPrefix(text, "("), ")");
  for (absl::string_view field :
       absl::StrSplit(text.substr(0, 2 * kMaxKeyBytes), ", ")) {
    if (int64_t number = 0; absl::SimpleAtoi(field, &number)) {
      fields.push_back(Value::Int(number));
    } else if (field == "None") {
      fields.emplace_back();
    } else {
      field.remove_prefix(field.find('\'') + 1);
      fields.push_back(
          Value::Chars(Value::kText, field.substr(0, field.find('\''))));
    }
  }
  return fields;
}

// How many elements of the storage a non-empty region reaches; nothing if that
// overflows.
std::optional<int64_t> Reach(const StorageRegion& region) {
  std::optional<int64_t> reach = CheckedAdd<int64_t>(region.offset, 1);
  for (size_t axis = 0; axis < region.shape.size() && reach; ++axis) {
    const std::optional<int64_t> span =
        CheckedMultiply(region.shape[axis] - 1, region.strides[axis]);
    reach = span ? CheckedAdd(*reach, *span) : std::nullopt;
  }
  return reach;
}

bool IsContiguous(const StorageRegion& region) {
  int64_t expected = 1;
  for (size_t axis = region.shape.size(); axis-- > 0;) {
    if (region.shape[axis] != 1 && region.strides[axis] != expected)
      return false;
    expected *= region.shape[axis];
  }
  return true;
}

// torch counts F4 in pairs; safetensors, and so the API, doubles the last axis.
Shape ServedShape(Shape shape, DataType dtype) {
  if (dtype != DATA_TYPE_F4) return shape;
  if (shape.empty()) return {2};
  shape.back() *= 2;
  return shape;
}

// The region, which is proven and not empty, before any byte swap.
absl::StatusOr<LazyTensor> Place(const Storage& storage, StorageRegion region,
                                 int64_t reach) {
  const ElementType& type = *storage.type;
  const uint64_t start = storage.bytes.offset + region.offset * type.bytes;
  if (IsContiguous(region)) {
    return LazyTensor::Stored(storage.bytes.file, start, type.dtype,
                              ServedShape(std::move(region.shape), type.dtype));
  }
  ASSIGN_OR_RETURN(
      const LazyTensor run,
      LazyTensor::Stored(storage.bytes.file, start, type.dtype,
                         ServedShape({reach - region.offset}, type.dtype)));
  if (type.dtype != DATA_TYPE_F4) {
    return run.Strided(std::move(region.shape), region.strides, 0);
  }
  Shape halves = region.shape;
  for (size_t axis = 0; axis < halves.size(); ++axis) {
    region.strides[axis] *= halves[axis] > 1 ? 2 : 0;
  }
  halves.push_back(2);
  region.strides.push_back(1);
  ASSIGN_OR_RETURN(const LazyTensor pairs,
                   run.Strided(std::move(halves), region.strides, 0));
  return pairs.Reshape(ServedShape(std::move(region.shape), type.dtype));
}

}  // namespace

const ElementType* FindDtype(Value global) {
  absl::string_view name = global.text();
  if (!absl::ConsumePrefix(&name, "torch.")) return nullptr;
  for (const ElementType& type : kElementTypes) {
    if (type.name == name) return &type;
  }
  return nullptr;
}

const ElementType* FindStorageType(absl::string_view class_name) {
  if (class_name.size() > kMaxKeyBytes) return nullptr;
  class_name.remove_prefix(class_name.rfind('.') + 1);
  if (absl::EndsWith(class_name, "UntypedStorage")) class_name = "ByteStorage";
  for (const ElementType& type : kElementTypes) {
    if (!class_name.empty() && type.storage_class == class_name) return &type;
  }
  return nullptr;
}

absl::StatusOr<Storage> SliceStorage(Storage storage, Value offset,
                                     Value count) {
  const uint64_t first = offset.integer().value_or(-1);
  const uint64_t size = count.integer().value_or(-1);
  if (!RangeFits(first, size, storage.bytes.size / storage.type->bytes)) {
    return Malformed("a view of a storage runs past its end");
  }
  storage.bytes.offset += first * storage.type->bytes;
  storage.bytes.size = size * storage.type->bytes;
  return storage;
}

absl::StatusOr<std::string> StorageKey(Value key) {
  if (key.integer().has_value()) return absl::StrCat(*key.integer());
  if (key.text().empty() || key.text().size() > kMaxKeyBytes) {
    return Malformed(pickle::Repr(key), " is no storage's key");
  }
  return std::string(key.text());
}

absl::StatusOr<StorageId> ParseStorageId(Value id) {
  const std::vector<Value> spelled = id.kind() == Value::kText
                                         ? ParseTupleRepr(id.text())
                                         : std::vector<Value>();
  const absl::Span<const Value> fields =
      spelled.empty() ? id.elements() : spelled;
  if (fields.size() < 5 || fields[0].text() != "storage" ||
      fields[4].integer().value_or(-1) < 0) {
    return Malformed(pickle::Repr(id), " describes no storage");
  }
  const ElementType* type = FindStorageType(fields[1].text());
  if (type == nullptr) {
    return Unservable("its storage class ", Quote(fields[1].text()),
                      " is unknown");
  }
  ASSIGN_OR_RETURN(std::string key, StorageKey(fields[2]));
  const auto size =
      CheckedMultiply<uint64_t>(*fields[4].integer(), type->bytes);
  if (!size.has_value()) {
    return Malformed("the size of storage ", Quote(key), " overflows");
  }
  return StorageId{std::move(key), type, *size,
                   fields.size() > 5 ? fields[5] : Value()};
}

absl::StatusOr<std::vector<int64_t>> ParseExtents(Value tuple,
                                                  const Limits& limits) {
  RETURN_IF_ERROR(limits.rank.Check(tuple.elements().size(), "the rank"));
  std::vector<int64_t> extents;
  extents.reserve(tuple.elements().size());
  for (const Value& element : tuple.elements()) {
    if (element.integer().has_value()) extents.push_back(*element.integer());
  }
  if (tuple.is_sequence() && extents.size() == tuple.elements().size()) {
    return extents;
  }
  return Malformed("its shape or strides, ", pickle::Repr(tuple),
                   ", are not 64-bit integers");
}

absl::StatusOr<LazyTensor> MakeTensor(const Storage& storage,
                                      StorageRegion region,
                                      const Limits& limits) {
  const ElementType& type = *storage.type;
  if (type.dtype == DATA_TYPE_UNSPECIFIED) {
    return Unservable("its dtype torch.", type.name, " cannot be served");
  }
  ASSIGN_OR_RETURN(const int64_t count, ElementCount(region.shape));
  if (region.strides.size() != region.shape.size()) {
    return Malformed("its strides ", ShapeText(region.strides),
                     " do not suit its shape ", ShapeText(region.shape));
  }
  if (region.offset < 0 ||
      absl::c_any_of(
          region.strides, [](int64_t stride) { return stride < 0; })) {
    return Malformed("it has a negative offset or stride");
  }
  if (count == 0) {
    return LazyTensor::FromBytes(
        "", type.dtype, ServedShape(std::move(region.shape), type.dtype));
  }
  const std::optional<int64_t> reach = Reach(region);
  const uint64_t capacity = storage.bytes.size / type.bytes;
  if (!reach.has_value() || *reach > capacity) {
    return Malformed("shape ", ShapeText(region.shape), " with strides ",
                     ShapeText(region.strides), " at offset ", region.offset,
                     " runs past the end of its storage of ", capacity,
                     " elements");
  }
  if (count > *reach - region.offset) {
    RETURN_IF_ERROR(limits.broadcast_bytes.Check(
        count * type.bytes, "the size of the expanded view"));
  }
  ASSIGN_OR_RETURN(LazyTensor tensor,
                   Place(storage, std::move(region), *reach));
  if (storage.big_endian && type.bytes > 1) return tensor.ByteSwapped();
  return tensor;
}

}  // namespace loadstone::pytorch
