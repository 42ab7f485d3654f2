#include "core/formats/pytorch/wrappers.h"

#include <vector>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/formats/pytorch/members.h"

namespace loadstone::pytorch {
namespace {

using pickle::Object;
using pickle::Value;

// The dicts among a call's arguments, and among the values of those dicts.
std::vector<Value> DictsAmong(Value arguments) {
  // A wrapper has few. The bound keeps the cost of any call constant.
  constexpr size_t kMostItems = 32;
  std::vector<Value> dicts;
  for (const Value& argument : arguments.elements().subspan(0, kMostItems)) {
    if (argument.dict() == nullptr) continue;
    dicts.push_back(argument);
    const auto& items = argument.dict()->items;
    // A module's own attributes may refer to those of another.
    if (items.size() > kMostItems || AreModuleAttributes(argument.dict())) {
      continue;
    }
    for (size_t i = 1; i < items.size(); i += 2) {
      if (items[i].dict() != nullptr) dicts.push_back(items[i]);
    }
  }
  return dicts;
}

// What an OmegaConf node keeps: a container's items, a value, or for a union
// another node. Null if `value` is no node.
const Value* OmegaConfContent(Value value) {
  constexpr size_t kMostItems = 32;
  const Object* node = value.object();
  if (node == nullptr || !absl::StartsWith(node->class_name(), "omegaconf.")) {
    return nullptr;
  }
  const Object* attributes = node->state.dict();
  if (attributes == nullptr || attributes->items.size() > kMostItems) {
    return nullptr;
  }
  for (size_t i = 0; i < attributes->items.size(); i += 2) {
    const absl::string_view name = attributes->items[i].text();
    // Before version 2 the names had no underscore.
    if (name == "_content" || name == "_val" || name == "content" ||
        name == "val") {
      return &attributes->items[i + 1];
    }
  }
  return nullptr;
}

bool IsOmegaConfContainer(Value value) {
  const Value* content = OmegaConfContent(value);
  return content != nullptr &&
         absl::EndsWith(value.object()->class_name(), "Config") &&
         (content->dict() != nullptr || content->is_sequence());
}

Value OmegaConfValue(Value node) {
  // A union holds a node, which holds the value.
  constexpr int kMostLevels = 2;
  for (int i = 0; i < kMostLevels && !IsOmegaConfContainer(node); ++i) {
    if (const Value* content = OmegaConfContent(node)) node = *content;
  }
  return node;
}

}  // namespace

absl::Status UnwrapModule(Object& object, pickle::Heap& heap) {
  // torch's own calls make tensors, whose attributes are not theirs to take.
  if (object.state.kind() != Value::kNone ||
      absl::StrContains(object.class_name().substr(0, 64), "._rebuild_")) {
    return absl::OkStatus();
  }
  const auto dict = [&](absl::Span<const Value> items) {
    return Value::Of(heap.NewObject(Object::kDict, items));
  };
  const auto text = [](absl::string_view name) {
    return Value::Chars(Value::kText, name);
  };
  if (object.class_name() == "torch._dynamo.eval_frame.OptimizedModule") {
    object.state = dict({text("_parameters"), dict({}), text("_modules"),
                         dict({text("_orig_mod"), object.arguments[0]})});
    return heap.Spend(1);
  }
  std::vector<Value> states;
  for (const Value& candidate : DictsAmong(object.arguments)) {
    RETURN_IF_ERROR(heap.Spend(1 + candidate.dict()->items.size() / 2));
    if (AreModuleAttributes(candidate.dict())) states.push_back(candidate);
  }
  if (states.size() == 1) object.state = states[0];
  return absl::OkStatus();
}

absl::Status UnwrapOmegaConf(Object& object, pickle::Heap& heap) {
  if (!IsOmegaConfContainer(Value::Of(&object))) return absl::OkStatus();
  heap.Become(object, *OmegaConfContent(Value::Of(&object))->object());
  for (Value& item : object.items) item = OmegaConfValue(item);
  return heap.Spend(1);
}

}  // namespace loadstone::pytorch
