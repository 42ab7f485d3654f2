#include "core/formats/pytorch/rebuild.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/pickle/literals.h"
#include "core/formats/pytorch/numpy.h"
#include "core/formats/pytorch/quantized.h"

namespace loadstone::pytorch {
namespace {

using pickle::Object;
using pickle::Value;

// By the name of the function or class that makes the tensor.
constexpr std::pair<absl::string_view, absl::string_view> kUnservable[] = {
    {"_rebuild_sparse_tensor", "it is sparse; save its to_dense()"},
    {"_rebuild_sparse_csr_tensor", "it is sparse; save its to_dense()"},
    {"_rebuild_qtensor",
     "it is quantized; read it with a Dequantize step "
     "(--dequantize)"},
    {"_rebuild_meta_tensor_no_storage",
     "it was on the meta device, so the file has no data for it"},
    {"_rebuild_nested_tensor", "it is nested; save its unbind()"},
    {"_rebuild_njt", "it is nested; save its unbind()"},
    {"UninitializedParameter", "it is uninitialized, so it has no data"},
    {"UninitializedBuffer", "it is uninitialized, so it has no data"},
};

// What follows the module in a global of torch's or of an extension's, such as
// torch_npu. Empty for all others.
absl::string_view TorchName(absl::string_view global) {
  constexpr size_t kLongestGlobal = 128;
  if (!absl::StartsWith(global, "torch") || global.size() > kLongestGlobal)
    return "";
  return global.substr(global.rfind('.') + 1);
}

absl::StatusOr<const ElementType*> KnownDtype(Value global) {
  if (const ElementType* type = FindDtype(global)) return type;
  return Unservable("its dtype ", Quote(global.text()), " cannot be served");
}

absl::StatusOr<LazyTensor> CastTo(absl::StatusOr<LazyTensor> tensor,
                                  Value dtype) {
  RETURN_IF_ERROR(tensor.status());
  ASSIGN_OR_RETURN(const ElementType* type, KnownDtype(dtype));
  return type->dtype == tensor->dtype() ? tensor : tensor->Cast(type->dtype);
}

// torch defers conjugation and negation, and saves them as flags. Like torch,
// this goes by a key's presence and ignores its value.
absl::StatusOr<LazyTensor> ApplyFlags(LazyTensor tensor, Value flags) {
  if (flags.kind() == Value::kNone) return tensor;
  constexpr size_t kMostItems = 16;
  if (flags.dict() == nullptr || flags.dict()->items.size() > kMostItems) {
    return Malformed("its metadata is no dict of flags");
  }
  bool conjugate = false;
  bool negate = false;
  for (size_t i = 0; i < flags.dict()->items.size(); i += 2) {
    const absl::string_view flag = flags.dict()->items[i].text();
    if (flag != "conj" && flag != "neg") {
      return Unservable("it has the unknown flag ", Quote(flag));
    }
    (flag == "conj" ? conjugate : negate) = true;
  }
  if (conjugate) {
    ASSIGN_OR_RETURN(tensor, tensor.Conjugated());
  }
  if (negate) return tensor.Negated();
  return tensor;
}

// A Python number as a scalar.
absl::StatusOr<LazyTensor> ScalarOf(Value number) {
  if (number.kind() != Value::kFloat && number.kind() != Value::kInt) {
    return Unservable("it is quantized with a scale that is no number");
  }
  const double value = number.kind() == Value::kInt
                           ? static_cast<double>(*number.integer())
                           : number.real();
  return LazyTensor::FromBytes(
      std::string(reinterpret_cast<const char*>(&value), sizeof(value)),
      DATA_TYPE_F64, {});
}

// The integers that the storage of a quantised tensor holds.
constexpr std::pair<absl::string_view, absl::string_view> kQuantizedStorages[] =
    {{"qint8", "torch.CharStorage"},
     {"quint8", "torch.ByteStorage"},
     {"qint32", "torch.IntStorage"}};

}  // namespace

bool IsTensor(const Object& object, const Container& container) {
  if (object.kind == Object::kPersistent) {
    return container.FindTensor(object.arguments) != nullptr;
  }
  return IsTensorCall(object);
}

bool IsTensorCall(const Object& object) {
  const absl::string_view name = TorchName(object.class_name());
  if (absl::StartsWith(name, "_rebuild_") ||
      object.class_name() == kStackFunction) {
    return true;
  }
  return absl::StartsWith(object.class_name(), "torch.") &&
         (absl::EndsWith(name, "Tensor") || name == "Parameter" ||
          name == "Variable" || absl::StartsWith(name, "Uninitialized"));
}

Value TensorAttributes(const Object& tensor) {
  const absl::string_view name = TorchName(tensor.class_name());
  const bool has_state = name == "_rebuild_parameter_with_state" ||
                         absl::StartsWith(name, "_rebuild_from_type");
  return has_state ? tensor.arguments[3] : Value();
}

absl::StatusOr<LazyTensor> TensorRebuilder::Rebuild(const Object& tensor) {
  if (!IsNumpyArray(tensor)) return FromObject(&tensor, 1);
  const auto known = arrays_.find(&tensor);
  if (known != arrays_.end()) return known->second;
  ASSIGN_OR_RETURN(LazyTensor array, NumpyTensor(tensor, heap_));
  return arrays_.emplace(&tensor, std::move(array)).first->second;
}

absl::StatusOr<std::optional<Encoding>> TensorRebuilder::RebuildQuantized(
    const Object& tensor) {
  const Object* call = &tensor;
  if (TorchName(call->class_name()) == "_rebuild_parameter") {
    call = call->arguments[0].object();
  }
  if (call == nullptr || TorchName(call->class_name()) != "_rebuild_qtensor") {
    return std::nullopt;
  }
  // About the memory of an encoding.
  RETURN_IF_ERROR(heap_.SpendOnBytes(2 * kKiB));
  ASSIGN_OR_RETURN(Storage storage, FindStorage(call->arguments[0]));
  const auto* const integers = absl::c_find_if(
      kQuantizedStorages,
      [&](const auto& pair) { return pair.first == storage.type->name; });
  if (integers == std::end(kQuantizedStorages)) {
    return Unservable("it is quantized as torch.", storage.type->name,
                      ", which is not supported; save its dequantize()");
  }
  storage.type = FindStorageType(integers->second);
  ASSIGN_OR_RETURN(LazyTensor codes, InStorage(storage, call->arguments));

  const Value parameters = call->arguments[4];
  const absl::string_view scheme = TorchName(parameters[0].text());
  const bool per_tensor = scheme == "per_tensor_affine";
  if (!per_tensor && !absl::StartsWith(scheme, "per_channel_affine")) {
    return Unservable("it is quantized by the unknown scheme ", Quote(scheme));
  }
  const auto factors = [&](Value value) {
    return per_tensor ? ScalarOf(value) : FromObject(value.object(), 1);
  };
  ASSIGN_OR_RETURN(LazyTensor scales, factors(parameters[1]));
  ASSIGN_OR_RETURN(LazyTensor zero_points, factors(parameters[2]));
  std::optional<int64_t> axis;
  if (!per_tensor) axis = parameters[3].integer().value_or(-1);
  return AffineEncoding(std::move(codes), std::move(scales),
                        std::move(zero_points), axis);
}

absl::StatusOr<LazyTensor> TensorRebuilder::FromObject(const Object* object,
                                                       uint64_t depth) {
  if (object == nullptr || !IsTensor(*object, container_)) {
    return Unservable("it wraps something that is no tensor");
  }
  const Limits& limits = heap_.context().limits();
  RETURN_IF_ERROR(
      limits.nesting_depth.Check(depth, "the depth of its wrappers"));
  if (object->kind == Object::kPersistent) {
    const PersistentTensor& tensor = *container_.FindTensor(object->arguments);
    return MakeTensor(tensor.storage, tensor.region, limits);
  }
  // Before torch 0.4 the data came through Tensor.__setstate__.
  const Value state = object->state;
  const Object* data = state[0].object();
  if (data != nullptr && data->kind == Object::kPersistent &&
      state.elements().size() == 4)
    return FromStorage(state, {}, {});
  if (state.elements().size() == 5) return FromObject(data, depth + 1);
  return FromCall(object->class_name(), object->arguments, depth);
}

absl::StatusOr<LazyTensor> TensorRebuilder::FromCall(absl::string_view global,
                                                     Value arguments,
                                                     uint64_t depth) {
  RETURN_IF_ERROR(heap_.Spend(1));
  RETURN_IF_ERROR(heap_.context().limits().nesting_depth.Check(
      depth, "the depth of its wrappers"));
  const absl::string_view name = TorchName(global);
  if (name == "_rebuild_tensor_v2")
    return FromStorage(arguments, {}, arguments[6]);
  if (name == "_rebuild_tensor") return FromStorage(arguments, {}, {});
  if (name == "_rebuild_tensor_v3") {
    if (arguments[6].kind() == Value::kNone)
      return Malformed("it has no dtype");
    return FromStorage(arguments, arguments[6], arguments[7]);
  }
  if (name == "_rebuild_parameter" || name == "_rebuild_parameter_with_state" ||
      name == "Parameter" || name == "Variable") {
    return FromObject(arguments[0].object(), depth + 1);
  }
  if (name == "_rebuild_from_type" || name == "_rebuild_from_type_v2") {
    return FromCall(arguments[0].text(), arguments[2], depth + 1);
  }
  if (name == "_rebuild_device_tensor_from_cpu_tensor") {
    return CastTo(FromObject(arguments[0].object(), depth + 1), arguments[1]);
  }
  if (name == "_rebuild_device_tensor_from_numpy" ||
      name == "_rebuild_xla_tensor") {
    return CastTo(NumpyTensor(arguments[0], heap_), arguments[1]);
  }
  if (global == kStackFunction) return Stack(arguments[0], arguments[1], depth);
  if (name == "_rebuild_wrapper_subclass") {
    return Unservable(
        "it is a ", Quote(arguments[0].text()),
        ", whose values only that class can give; save a plain tensor");
  }
  for (const auto& [maker, why] : kUnservable) {
    if (name == maker) return Unservable(why);
  }
  return Unservable("it is made by ", Quote(global),
                    ", which is unknown; save a plain tensor");
}

absl::StatusOr<LazyTensor> TensorRebuilder::Stack(Value parts, Value axis,
                                                  uint64_t depth) {
  const Limits& limits = heap_.context().limits();
  const int64_t position = axis.integer().value_or(-1);
  std::vector<LazyTensor> layers;
  for (const Value& part : parts.elements()) {
    // About the memory of the recipes that a part takes.
    constexpr uint64_t kLayerBytes = 512;
    RETURN_IF_ERROR(heap_.SpendOnBytes(kLayerBytes));
    ASSIGN_OR_RETURN(const LazyTensor layer,
                     FromObject(part.object(), depth + 1));
    Shape shape = layer.shape();
    if (position < 0 || position > layer.rank()) {
      return Unservable("it is stacked along an axis that it does not have");
    }
    shape.insert(shape.begin() + position, 1);
    RETURN_IF_ERROR(limits.rank.Check(shape.size(), "the rank"));
    ASSIGN_OR_RETURN(LazyTensor reshaped, layer.Reshape(std::move(shape)));
    layers.push_back(std::move(reshaped));
  }
  ASSIGN_OR_RETURN(LazyTensor stack,
                   LazyTensor::Concat(layers, static_cast<int>(position)));
  // The parts may all be one tensor.
  RETURN_IF_ERROR(limits.broadcast_bytes.Check(stack.size_bytes(),
                                               "the size of the lazy stack"));
  return stack;
}

absl::StatusOr<LazyTensor> TensorRebuilder::FromStorage(Value arguments,
                                                        Value dtype,
                                                        Value flags) {
  ASSIGN_OR_RETURN(Storage storage, FindStorage(arguments[0]));
  if (dtype.kind() != Value::kNone) {
    ASSIGN_OR_RETURN(storage.type, KnownDtype(dtype));
  }
  ASSIGN_OR_RETURN(LazyTensor tensor, InStorage(storage, arguments));
  return ApplyFlags(std::move(tensor), flags);
}

absl::StatusOr<LazyTensor> TensorRebuilder::InStorage(const Storage& storage,
                                                      Value arguments) {
  const Limits& limits = heap_.context().limits();
  if (!arguments[1].integer().has_value()) {
    return Malformed("its storage offset is no 64-bit integer");
  }
  StorageRegion region{.offset = *arguments[1].integer()};
  ASSIGN_OR_RETURN(region.shape, ParseExtents(arguments[2], limits));
  ASSIGN_OR_RETURN(region.strides, ParseExtents(arguments[3], limits));
  RETURN_IF_ERROR(heap_.Spend(region.shape.size()));
  return MakeTensor(storage, std::move(region), limits);
}

absl::StatusOr<Storage> TensorRebuilder::FindStorage(Value reference) {
  const Object* object = reference.object();
  if (object != nullptr && object->kind == Object::kPersistent) {
    return container_.FindStorage(object->arguments);
  }
  if (object == nullptr || object->class_name().empty()) {
    return Malformed(pickle::Repr(reference),
                     " stands where its storage should");
  }
  if (object->class_name() != "torch.storage._load_from_bytes") {
    return Unservable("its storage is made by ", Quote(object->class_name()),
                      ", which is unknown; save it with torch.save");
  }
  // Outside torch.save, a storage pickles itself as a small legacy stream.
  const auto known = inline_storages_.find(object);
  if (known != inline_storages_.end()) return known->second;
  ASSIGN_OR_RETURN(const FileRange bytes, heap_.RangeOf(object->arguments[0]));
  ASSIGN_OR_RETURN(const ContainerPtr inner, OpenLegacyStream(bytes, heap_));
  const Object* saved = inner->root().object();
  if (saved == nullptr || saved->kind != Object::kPersistent) {
    return Malformed("the bytes of its storage hold something else");
  }
  ASSIGN_OR_RETURN(Storage storage, inner->FindStorage(saved->arguments));
  return inline_storages_[object] = std::move(storage);
}

}  // namespace loadstone::pytorch
