// The forms in which the tensordict library pickles its containers.

#include <map>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/formats/pytorch/rebuild.h"
#include "core/formats/pytorch/storage.h"
#include "core/formats/pytorch/wrappers.h"

namespace loadstone::pytorch {
namespace {

using pickle::Object;
using pickle::Value;

class TensorDictUnwrapper {
 public:
  explicit TensorDictUnwrapper(pickle::Heap& heap) : heap_(heap) {}

  absl::Status Unwrap(Object* object, uint64_t depth) {
    if (object == nullptr || object->kind != Object::kInstance) {
      return absl::OkStatus();
    }
    const absl::string_view maker = object->class_name();
    if (maker ==
        "tensordict._reductions._rebuild_tensordict_files_consolidated") {
      return UnwrapConsolidated(*object);
    }
    const Object* state =
        (maker == "tensordict._reductions._make_td" ? object->arguments[1]
                                                    : object->state)
            .dict();
    // The bound keeps the cost of looking at any other instance constant.
    constexpr size_t kMostItems = 64;
    if (state == nullptr || state->items.size() > kMostItems) {
      return absl::OkStatus();
    }
    if (depth > 0) RETURN_IF_ERROR(Enter(depth));
    if (state->Find("non_tensordict").dict() != nullptr) {
      return UnwrapTensorClass(*object, *state, depth);
    }
    if (state->Find("_batch_size").kind() == Value::kNone) {
      return absl::OkStatus();
    }
    if (const Object* entries = state->Find("_tensordict").dict()) {
      heap_.Become(*object, *entries);
    } else if (const Value parts = state->Find("tensordicts");
               parts.is_sequence()) {
      ASSIGN_OR_RETURN(
          const Value stacked,
          Stack(parts.elements(), state->Find("stack_dim"), depth));
      if (stacked.dict() != nullptr) heap_.Become(*object, *stacked.dict());
    }
    if (object->kind == Object::kDict && object->arguments[1].dict() == state) {
      object->callable = object->arguments[0];
    }
    return heap_.Spend(0);
  }

 private:
  absl::Status Enter(uint64_t depth) {
    RETURN_IF_ERROR(heap_.Spend(1));
    return heap_.context().limits().nesting_depth.Check(
        depth, "the depth of a TensorDict");
  }

  Value Tuple(absl::Span<const Value> items) {
    return Value::Of(heap_.NewTuple(items));
  }

  Value RecordCall(absl::string_view function,
                   absl::Span<const Value> arguments) {
    Object* call = heap_.NewObject(Object::kInstance);
    call->callable = Value::Chars(Value::kGlobal, function);
    call->arguments = Tuple(arguments);
    return Value::Of(call);
  }

  absl::Status UnwrapTensorClass(Object& object, const Object& state,
                                 uint64_t depth) {
    const Value fields = state.Find("tensordict");
    RETURN_IF_ERROR(Unwrap(fields.object(), depth + 1));
    // One without tensors, such as NonTensorData, is an ordinary value.
    if (fields.dict() == nullptr || fields.dict()->items.empty()) {
      return absl::OkStatus();
    }
    heap_.Become(object, *fields.dict());
    const auto& others = state.Find("non_tensordict").dict()->items;
    object.items.insert(object.items.end(), others.begin(), others.end());
    return heap_.Spend(others.size());
  }

  // A lazy stack's entry, from that entry of each of its parts. None if they
  // are neither all tensors nor all TensorDicts.
  absl::StatusOr<Value> Stack(absl::Span<const Value> parts, Value axis,
                              uint64_t depth) {
    RETURN_IF_ERROR(Enter(depth));
    RETURN_IF_ERROR(heap_.Spend(parts.size()));
    size_t tensors = 0;
    // Only the keys that every part has belong to the stack.
    std::map<absl::string_view, std::vector<Value>> by_key;
    for (const Value& part : parts) {
      RETURN_IF_ERROR(Unwrap(part.object(), depth + 1));
      if (part.object() != nullptr && IsTensorCall(*part.object())) ++tensors;
      if (part.dict() == nullptr) continue;
      const auto& items = part.dict()->items;
      for (size_t i = 0; i < items.size(); i += 2) {
        RETURN_IF_ERROR(heap_.SpendOnBytes(64 + items[i].text().size()));
        by_key[items[i].text()].push_back(items[i + 1]);
      }
    }
    if (tensors > 0) {
      return tensors == parts.size()
                 ? RecordCall(kStackFunction, {Tuple(parts), axis})
                 : Value();
    }
    std::vector<Value> items;
    for (const auto& [key, values] : by_key) {
      if (values.size() != parts.size()) continue;
      ASSIGN_OR_RETURN(const Value entry, Stack(values, axis, depth + 1));
      if (entry.kind() == Value::kNone) continue;
      items.insert(items.end(), {Value::Chars(Value::kText, key), entry});
    }
    if (items.empty()) return Value();
    return Value::Of(heap_.NewObject(Object::kDict, items));
  }

  // The arguments are a description of the entries, and one tensor of bytes
  // that holds them all. An unknown description leaves the call as it is.
  absl::Status UnwrapConsolidated(Object& object) {
    const Object* bytes = object.arguments[1].object();
    if (bytes == nullptr ||
        bytes->class_name() != "torch._utils._rebuild_tensor_v2") {
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const Value entries,
                     Describe(object.arguments[0].dict(), bytes->arguments, 1));
    if (entries.dict() == nullptr) return absl::OkStatus();
    heap_.Become(object, *entries.dict());
    // The entries now account for the bytes.
    object.callable = Value::Chars(Value::kGlobal, "tensordict.TensorDict");
    object.arguments = {};
    return absl::OkStatus();
  }

  absl::StatusOr<Value> Describe(const Object* description, Value bytes,
                                 uint64_t depth) {
    RETURN_IF_ERROR(Enter(depth));
    if (description == nullptr) return Value();
    RETURN_IF_ERROR(heap_.Spend(description->items.size()));
    const Object* leaves = description->Find("leaves").dict();
    const Object* options = description->Find("cls_metadata").dict();
    if (leaves == nullptr || options == nullptr) return Value();
    RETURN_IF_ERROR(heap_.Spend(leaves->items.size() + options->items.size()));
    std::vector<Value> items;
    for (size_t i = 0; i < leaves->items.size(); i += 2) {
      const Value leaf = Leaf(leaves->items[i + 1], bytes);
      // A nested tensor is spread over several leaves.
      if (leaf.kind() == Value::kNone ||
          absl::StartsWith(leaves->items[i].text(), "<NJT")) {
        return Value();
      }
      RETURN_IF_ERROR(heap_.Spend(1));
      items.insert(items.end(), {leaves->items[i], leaf});
    }
    std::vector<Value> children;
    for (size_t i = 0; i < description->items.size(); i += 2) {
      const Value key = description->items[i];
      const Object* inner = description->items[i + 1].dict();
      if (inner == nullptr || inner == leaves || inner == options ||
          key.text() == "non_tensors") {
        continue;
      }
      ASSIGN_OR_RETURN(const Value child, Describe(inner, bytes, depth + 1));
      if (child.kind() == Value::kNone) return Value();
      children.push_back(child);
      items.insert(items.end(), {key, child});
    }
    const Value axis = options->Find("stack_dim");
    if (axis.kind() != Value::kNone) {
      ASSIGN_OR_RETURN(const Value stacked, Stack(children, axis, depth));
      // Entries that only some parts have would be lost without a trace.
      for (const Value& child : children) {
        if (stacked.dict() == nullptr ||
            child.dict()->items.size() != stacked.dict()->items.size()) {
          return Value();
        }
      }
      return stacked;
    }
    return Value::Of(heap_.NewObject(Object::kDict, items));
  }

  // `leaf` is (dtype, shape, start, ...), and `bytes` (storage, offset, ...).
  Value Leaf(Value leaf, Value bytes) {
    const ElementType* type = FindDtype(leaf[0]);
    const auto shape = ParseExtents(leaf[1], heap_.context().limits());
    const std::optional<int64_t> start = CheckedAdd<int64_t>(
        leaf[2].integer().value_or(-1), bytes[1].integer().value_or(0));
    if (type == nullptr || !shape.ok() || !ElementCount(*shape).ok() ||
        !start.has_value() || *start < 0 || *start % type->bytes != 0) {
      return {};
    }
    std::vector<Value> strides(shape->size());
    int64_t stride = 1;
    for (size_t axis = shape->size(); axis-- > 0;) {
      strides[axis] = Value::Int(stride);
      stride = CheckedMultiply(stride, (*shape)[axis]).value_or(0);
    }
    return RecordCall("torch._utils._rebuild_tensor_v3",
                      {bytes[0], Value::Int(*start / type->bytes), leaf[1],
                       Tuple(strides), Value::Bool(false), Value(), leaf[0]});
  }

  pickle::Heap& heap_;
};

}  // namespace

absl::Status UnwrapTensorDict(Object& object, pickle::Heap& heap) {
  return TensorDictUnwrapper(heap).Unwrap(&object, 0);
}

}  // namespace loadstone::pytorch
