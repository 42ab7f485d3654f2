#include "core/formats/pytorch/numpy.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/numpy/array.h"
#include "core/formats/pytorch/storage.h"

namespace loadstone::pytorch {
namespace {

using pickle::Object;
using pickle::Value;

struct ArrayParts {
  // Bytes or, in an array of objects, a list.
  Value data;
  Value dtype;
  // None for a scalar.
  Value shape;
  bool column_major = false;
  // If not None, the array is the stored one with its axes in this order.
  Value axes;
  // A mask says which of the stored elements count.
  bool is_masked = false;
};

ArrayParts FromState(Value state) {
  return {state[4], state[2], state[1], state[3].is_true()};
}

// The functions are in numpy.core or, since NumPy 2, in numpy._core.
ArrayParts TakeApart(const Object& object) {
  const absl::string_view name = object.class_name();
  const Value arguments = object.arguments;
  if (name == "jax._src.array._reconstruct_array") {
    return FromState(arguments[2]);
  }
  if (!absl::StartsWith(name, "numpy.")) return {};
  if (absl::EndsWith(name, ".multiarray.scalar"))
    return {arguments[1], arguments[0]};
  if (absl::EndsWith(name, ".multiarray._reconstruct")) {
    return FromState(object.state);
  }
  if (name == "numpy.ma.core._mareconstruct") {
    ArrayParts parts = FromState(object.state);
    parts.is_masked = true;
    return parts;
  }
  if (!absl::EndsWith(name, ".numeric._frombuffer")) return {};
  const absl::string_view order = arguments[3].text();
  return {arguments[0], arguments[1], arguments[2], order == "F",
          order == "K" ? arguments[4] : Value()};
}

// Such as "f4". Empty if there is no dtype.
absl::string_view TypeCodeOf(const ArrayParts& parts) {
  const Object* dtype = parts.dtype.object();
  if (dtype == nullptr || dtype->class_name() != "numpy.dtype") return "";
  return dtype->arguments[0].text();
}

}  // namespace

bool IsNumpyArray(const Object& object) {
  const ArrayParts parts = TakeApart(object);
  const absl::string_view code = TypeCodeOf(parts);
  return parts.shape.is_sequence() && !parts.data.is_sequence() &&
         !code.empty() && !numpy::IsTextOrTime(code);
}

uint64_t NumpyArrayBytes(const Object& array) {
  const Value data = TakeApart(array).data;
  return data.file_range() != nullptr ? data.file_range()->size
                                      : data.text().size();
}

absl::StatusOr<LazyTensor> NumpyTensor(Value value, pickle::Heap& heap) {
  if (value.object() == nullptr) return Unservable("it is no NumPy array");
  return NumpyTensor(*value.object(), heap);
}

absl::StatusOr<LazyTensor> NumpyTensor(const Object& object,
                                       pickle::Heap& heap) {
  const Limits& limits = heap.context().limits();
  const ArrayParts parts = TakeApart(object);
  if (parts.is_masked) return Unservable("it is masked; save its filled()");
  const std::optional<DataType> type = numpy::FindType(TypeCodeOf(parts));
  if (!type.has_value()) {
    return Unservable("its NumPy dtype ", Quote(TypeCodeOf(parts)),
                      " cannot be served");
  }
  numpy::Layout layout{
      .dtype = *type,
      .big_endian = parts.dtype.object()->state[1].text() == ">",
      .column_major = parts.column_major};
  if (parts.shape.kind() != Value::kNone) {
    ASSIGN_OR_RETURN(layout.shape, ParseExtents(parts.shape, limits));
  }
  ASSIGN_OR_RETURN(const FileRange bytes, heap.RangeOf(parts.data));
  ASSIGN_OR_RETURN(const uint64_t size, ByteSize(*type, layout.shape));
  if (size != bytes.size)
    return Unservable("its NumPy data has the wrong size");
  ASSIGN_OR_RETURN(LazyTensor array, numpy::MakeArray(bytes.file, bytes.offset,
                                                      std::move(layout)));
  if (parts.axes.kind() == Value::kNone) return array;
  ASSIGN_OR_RETURN(const Shape axes, ParseExtents(parts.axes, limits));
  return array.Permute(std::vector<int>(axes.begin(), axes.end()));
}

absl::Status UnwrapObjectArray(Object& object, pickle::Heap& heap) {
  const ArrayParts parts = TakeApart(object);
  if (!absl::StartsWith(TypeCodeOf(parts), "O") || !parts.data.is_sequence() ||
      parts.shape.elements().size() > 1) {
    return absl::OkStatus();
  }
  const Object* only = parts.data[0].object();
  const bool wraps_container = parts.shape.elements().empty() &&
                               only != nullptr && only->kind <= Object::kDict;
  heap.Become(object, wraps_container ? *only : *parts.data.object());
  return heap.Spend(1);
}

}  // namespace loadstone::pytorch
